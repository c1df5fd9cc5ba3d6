import { isObject, type JsonObject } from "@kubeloom/client/internal";
import { assemble, assembleArray, EMPTY_ARRAY, EMPTY_OBJECT, MAX_RECURSION, own } from "../json/frozen.ts";
import { maskedMember } from "../select/mask.ts";
import { EmbeddedJson } from "./embedded-json.ts";
import { enterLastField, readIntOrString, readQuantity, readStrings, readText, readTime } from "./leaves.ts";
import { STRING_TYPE, wireTypeOf, type Field, type Message } from "./plan.ts";
import { DELIMITED, malformed, Reader } from "./reader.ts";
import { Unreadable } from "./unreadable.ts";
import { Window } from "./window.ts";

const KEY_TAG = 1 * 8 + DELIMITED;

const embeddedJson = new EmbeddedJson();

/**
 * Decodes protobuf into the deeply frozen values that the server's JSON would give. It allocates little, in two ways.
 * With a template, such as the object's last version, what is equal is taken from that. Without one, bytes that the
 * window has seen before give the value that they gave then. The result is the same either way.
 */
export class Decoder extends Reader {
  end = 0;
  #window: Window | undefined;
  /** The slots, items and pairs of the values being read, innermost last. */
  #stack: unknown[] = [];
  #top = 0;
  #depth = 0;

  /** Runs `read` on these bytes. Afterwards the decoder holds on to none of them. */
  over<T>(pieces: readonly Buffer[], read: () => T): T {
    const idle = this.bytes;
    const window = Window.of(pieces);
    this.#window = window;
    this.bytes = window.bytes;
    this.at = window.start;
    this.end = window.end;
    this.#top = 0;
    this.#depth = 0;
    try {
      return read();
    } finally {
      this.#window = undefined;
      this.bytes = idle;
      // Never a list of small integers or doubles, which would box the numbers that pass through it.
      this.#stack = [undefined];
    }
  }

  message(plan: Message, to: number, template: JsonObject | undefined): JsonObject {
    if (++this.#depth > MAX_RECURSION) throw new Unreadable("messages that are nested too deeply");
    const { names, defaults } = plan;
    const stack = this.#stack;
    const base = this.#top;
    for (let slot = 0; slot < names.length; slot++) stack[base + slot] = defaults[slot];
    this.#top = base + names.length;
    this.#fields(plan, base, to, template);
    this.#top = base;
    this.#depth--;
    if (template !== undefined && hasSlots(template, names, stack, base)) return template;
    return plan.builders.build(stack, base);
  }

  #fields(plan: Message, slots: number, to: number, template: JsonObject | undefined): void {
    let last = 0;
    while (this.at < to) {
      const start = this.at;
      const tag = this.varint();
      const field = plan.byNumber[tag >>> 3];
      if (field === undefined && !plan.skipsUnknown) throw new Unreadable("a field that is not in the tables");
      if (field === undefined || field.form === "skipped") {
        this.skip(tag, to);
        continue;
      }
      // The server writes fields in order, each once or in one run. Anything else would have to be merged.
      if (tag <= last || (tag & 7) !== field.wireType) throw malformed();
      last = tag;
      if (field.form === "inline") {
        this.#fields(field.message!, slots + field.slot, this.endOfValue(to), template);
        continue;
      }
      const like = template === undefined ? undefined : template[field.name];
      let value = field.form === "one" ? this.#one(field, to, like) : this.#run(field, start, to, like);
      if (field.mask) value = maskedMember(value, field.mask);
      if (value || !field.omitsZero) this.#stack[slots + field.slot] = value;
    }
    if (this.at !== to) throw malformed();
  }

  /** One value, after its tag. */
  #one(field: Field, limit: number, template: unknown): unknown {
    if (field.type === "int") return this.varint();
    if (field.type === "bool") return this.varint() !== 0;
    const to = this.endOfValue(limit);
    if (field.type === "string") return this.string(to, template);
    const value = isContainer(template) ? this.#decode(field, to, template) : this.#recallOrDecode(field, to);
    this.at = to;
    return value;
  }

  #recallOrDecode(field: Field, to: number): unknown {
    const window = this.#window!;
    const from = this.at;
    const hash = window.hashOf(field.typeId, from, to);
    const known = window.recall(hash, field.typeId, from, to);
    if (known !== undefined) return known;
    const value = this.#decode(field, to, undefined);
    window.remember(hash, field.typeId, from, to, value);
    return value;
  }

  string(to: number, template?: unknown): string {
    if (this.at === to) return "";
    const text = typeof template === "string" && this.spells(template, to) ? template : this.#recallOrReadText(to);
    this.at = to;
    return text;
  }

  #recallOrReadText(to: number): string {
    const window = this.#window!;
    const from = this.at;
    const hash = window.hashOf(STRING_TYPE, from, to);
    const known = window.recall(hash, STRING_TYPE, from, to);
    if (known !== undefined) return known as string;
    const text = readText(this, to);
    window.remember(hash, STRING_TYPE, from, to, text);
    return text;
  }

  #decode(field: Field, to: number, template: unknown): unknown {
    switch (field.type) {
      case "message":
        return this.message(field.message!, to, isObject(template) ? template : undefined);
      case "time":
      case "microtime":
        return readTime(this, to, field.type === "microtime");
      case "json":
        enterLastField(this, 1, to);
        return embeddedJson.read(this.#window!, this.at, to, template);
      case "quantity":
        return readQuantity(this, to);
      case "intorstring":
        return readIntOrString(this, to);
      case "strings":
        return readStrings(this, to);
      default:
        return this.bytes.toString("base64", this.at, to);
    }
  }

  /** A list or a map, which is a run of fields with one tag. `from` is where the first tag began. */
  #run(field: Field, from: number, limit: number, template: unknown): unknown {
    this.at = from;
    const to = this.#endOfRun(limit);
    if (isContainer(template)) return this.#items(field, from, to, template);
    const window = this.#window!;
    const hash = window.hashOf(field.id, from, to);
    const known = window.recall(hash, field.id, from, to);
    if (known !== undefined) return known;
    const value = this.#items(field, from, to, undefined);
    window.remember(hash, field.id, from, to, value);
    return value;
  }

  #items(field: Field, from: number, to: number, template: unknown): unknown {
    this.at = from;
    if (field.form === "list") return this.#list(field, to, Array.isArray(template) ? template : EMPTY_ARRAY);
    return this.#map(field, to, isObject(template) ? template : undefined);
  }

  #endOfRun(limit: number): number {
    const tag = this.varint();
    for (;;) {
      this.skip(tag, limit);
      const end = this.at;
      if (end < limit && this.varint() === tag) continue;
      this.at = end;
      return end;
    }
  }

  #list(field: Field, to: number, template: readonly unknown[]): readonly unknown[] {
    const base = this.#top;
    for (let index = 0; this.at < to; index++) {
      this.varint();
      const item = this.#one(field, to, index < template.length ? template[index] : undefined);
      this.#stack[this.#top++] = item;
    }
    const top = this.#top;
    this.#top = base;
    return assembleArray(template, this.#stack, base, top);
  }

  #map(field: Field, to: number, template: JsonObject | undefined): JsonObject {
    const base = this.#top;
    while (this.at < to) {
      this.varint();
      const end = this.endOfValue(to);
      if (this.varint() !== KEY_TAG) throw malformed();
      const key = this.string(this.endOfValue(end));
      // Only nil bytes come with no value.
      let value: unknown = null;
      if (this.at < end) {
        if (this.varint() !== 2 * 8 + wireTypeOf(field.type)) throw malformed();
        value = this.#one(field, end, template && own(template, key));
      }
      if (this.at !== end) throw malformed();
      this.#stack[this.#top++] = key;
      this.#stack[this.#top++] = value;
    }
    const top = this.#top;
    this.#top = base;
    if (template !== undefined && hasPairs(template, this.#stack, base, top)) return template;
    return assemble(EMPTY_OBJECT, 0, this.#stack, base, top);
  }
}

function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

/** Whether an object has just these pairs, in this order. */
function hasPairs(object: JsonObject, pairs: readonly unknown[], from: number, to: number): boolean {
  let at = from;
  for (const key in object) {
    if (at === to || pairs[at] !== key || pairs[at + 1] !== object[key]) return false;
    at += 2;
  }
  return at === to;
}

/** The same for the slots of a message, of which the empty ones do not count. */
function hasSlots(object: JsonObject, names: readonly string[], slots: readonly unknown[], base: number): boolean {
  let slot = 0;
  for (const key in object) {
    while (slot < names.length && slots[base + slot] === undefined) slot++;
    if (slot === names.length || names[slot] !== key || slots[base + slot] !== object[key]) return false;
    slot++;
  }
  while (slot < names.length && slots[base + slot] === undefined) slot++;
  return slot === names.length;
}
