import { maskOfField, type Mask } from "../select/mask.ts";
import { Builders } from "./builders.ts";
import { DELIMITED, VARINT } from "./reader.ts";
import { Unreadable } from "./unreadable.ts";
import { newTypeId } from "./window.ts";

/**
 * Each message's fields, in the order of their JSON. A field reads `NUMBER NAME TYPE WHEN [SINCE-UNTIL]`, where WHEN says
 * if JSON leaves a zero out, and the range is of minor versions of Kubernetes.
 */
export type Table = Readonly<Record<string, string>>;

const LEAVES = ["string", "int", "bool", "bytes", "time", "microtime", "quantity", "intorstring", "json"] as const;
export type Leaf = (typeof LEAVES)[number];

export interface Field {
  /** Tells this field's lists and maps from all others. */
  readonly id: number;
  /** The same for its single values. Fields of one type share it, and so their equal values. */
  readonly typeId: number;
  readonly name: string;
  /** Its place among the names of its message. */
  readonly slot: number;
  /** An inline message has no name: its fields are its parent's, from `slot` on. */
  readonly form: "one" | "list" | "map" | "inline" | "skipped";
  /** `strings` is a list that is the value of a map, which protobuf wraps in a message. */
  readonly type: Leaf | "message" | "strings";
  readonly wireType: number;
  readonly message: Message | undefined;
  readonly omitsZero: boolean;
  /** Set where a mask reaches into a map or a leaf, which is then decoded whole and trimmed. */
  readonly mask: Mask | undefined;
}

export interface Message {
  readonly id: number;
  readonly byNumber: (Field | undefined)[];
  readonly names: string[];
  /** What JSON has for each name if the wire has nothing: undefined, null, or a constant. */
  readonly defaults: unknown[];
  readonly builders: Builders;
  /** Whether a field that the table lacks would be unwanted anyway. */
  skipsUnknown: boolean;
}

interface Declaration {
  readonly number: number;
  readonly name: string;
  /** `*`, `[]`, `{}` or nothing. */
  readonly wrapper: string;
  readonly type: string;
  readonly when: string;
}

const MAX_SHARED = 1000;
const DECLARATION = /^(\d+) (\S+) (\*|\[\]|\{\}|)(\S+) (\w+)(?: (\d*)-(\d*))?$/;
const FORMS: Readonly<Record<string, Field["form"]>> = { "": "one", "*": "one", "[]": "list", "{}": "map" };

/** Protobuf has no room for the type of an embedded object. In this one place, the server's JSON has it. */
const CLAIM_TEMPLATES = /^apps\/\w+\.StatefulSetSpec volumeClaimTemplates$/;
const CLAIM_TYPE = { kind: "PersistentVolumeClaim", apiVersion: "v1" };

const LEAF_IDS = new Map(LEAVES.map((leaf) => [leaf, newTypeId()]));
export const STRING_TYPE = LEAF_IDS.get("string")!;

export function wireTypeOf(type: string): number {
  return type === "int" || type === "bool" ? VARINT : DELIMITED;
}

/** Turns a table into plans for decoding what one version of the server sends. */
export class Planner {
  readonly #table: Table;
  readonly #minor: number;
  readonly #shared = new Map<string, Message>();
  readonly #whole = new Map<string, Message>();

  constructor(table: Table, minor: number) {
    this.#table = table;
    this.#minor = minor;
  }

  /** One plan for all decoders that ask under this id, so that they share its builders and its values. */
  shared(id: string, make: () => Message): Message {
    const plan = this.#shared.get(id) ?? make();
    if (this.#shared.size >= MAX_SHARED) this.#shared.clear();
    this.#shared.set(id, plan);
    return plan;
  }

  /** `constants` come first in each object, whatever the wire has. */
  plan(name: string, mask?: Mask, constants?: Readonly<Record<string, unknown>>): Message {
    const isWhole = !mask && !constants;
    const known = isWhole ? this.#whole.get(name) : undefined;
    if (known) return known;
    const names: string[] = [];
    const builders = new Builders(names);
    const message: Message = { id: newTypeId(), byNumber: [], names, defaults: [], builders, skipsUnknown: false };
    // Before its fields, since a message may contain itself.
    if (isWhole) this.#whole.set(name, message);
    for (const [constant, value] of Object.entries(constants ?? {})) {
      if (mask && !maskOfField(mask, constant)) continue;
      message.names.push(constant);
      message.defaults.push(value);
    }
    for (const declaration of this.#declarations(name))
      message.byNumber[declaration.number] = this.#field(name, declaration, message, mask);
    message.skipsUnknown = mask !== undefined && wantsOnly(message.names, mask);
    return message;
  }

  #declarations(name: string): Declaration[] {
    if (!Object.hasOwn(this.#table, name)) throw new Unreadable("a kind that is not in the tables");
    const lines = this.#table[name]!.split(", ").filter(Boolean);
    return lines.flatMap((line) => {
      const [, number, field = "", wrapper = "", type = "", when = "", since, until] = DECLARATION.exec(line)!;
      const isInRange = this.#minor >= Number(since || 0) && this.#minor <= Number(until || Infinity);
      return isInRange ? { number: Number(number), name: field, wrapper, type, when } : [];
    });
  }

  /** Also gives the field its place in the parent. */
  #field(owner: string, declaration: Declaration, parent: Message, mask: Mask | undefined): Field {
    const slot = parent.names.length;
    // As a property's key, V8 keeps one copy of a name, and can then compare and look it up by its address.
    const [name] = Object.keys({ [declaration.name]: 0 }) as [string];
    const { wrapper, type, when } = declaration;
    const field = (form: Field["form"], message?: Message, trim?: Mask): Field => {
      const leaf = LEAVES.find((each) => each === type);
      return {
        id: newTypeId(),
        typeId: message?.id ?? (leaf ? LEAF_IDS.get(leaf)! : newTypeId()),
        name,
        slot,
        form,
        type: leaf ?? (message ? "message" : "strings"),
        wireType: form === "map" ? DELIMITED : wireTypeOf(type),
        message,
        omitsZero: wrapper === "" && omitsZero(type, when),
        mask: trim,
      };
    };
    if (name === "(inline)") {
      const inline = this.plan(type, mask);
      parent.names.push(...inline.names);
      parent.defaults.push(...inline.defaults);
      return field("inline", inline);
    }
    const kept = mask ? maskOfField(mask, name) : true;
    if (!kept) return field("skipped");
    parent.names.push(name);
    parent.defaults.push(when === "always" && (wrapper !== "" || type === "bytes") ? null : undefined);
    const form = FORMS[wrapper]!;
    const inner = kept === true ? undefined : kept;
    if (!type.includes(".")) return field(form, undefined, inner);
    if (form === "map") return field(form, this.plan(type), inner);
    return field(form, this.plan(type, inner, CLAIM_TEMPLATES.test(`${owner} ${name}`) ? CLAIM_TYPE : undefined));
  }
}

/** To Go's JSON, a struct is never empty, though it may be zero. */
function omitsZero(type: string, when: string): boolean {
  return when === "omitzero" || (when === "omitempty" && ["string", "int", "bool", "bytes"].includes(type));
}

/** Whether all that a mask keeps is among these names. If not, it may be a field of a newer server. */
function wantsOnly(names: readonly string[], { fields, others }: Mask): boolean {
  const isKnown = (name: string): boolean => name.includes(".") || names.includes(name);
  return !others && [...fields].every(([name, kept]) => !kept || isKnown(name));
}
