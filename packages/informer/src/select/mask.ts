import { isObject } from "@kubeloom/client/internal";
import { assemble, EMPTY_OBJECT } from "../json/frozen.ts";

/** What to keep of an object, or of each item of a list. For a field: all of it, none of it, or what a mask keeps. */
export interface Mask {
  readonly fields: ReadonlyMap<string, Mask | boolean>;
  /** Whether the fields that are not named are kept. */
  readonly others: boolean;
}

interface Draft extends Mask {
  readonly fields: Map<string, Draft | boolean>;
}

/** Kept by every selection. Without the last, an object that is being deleted would look like any other. */
const IDENTITY = [
  "kind",
  "apiVersion",
  "metadata.name",
  "metadata.namespace",
  "metadata.uid",
  "metadata.resourceVersion",
  "metadata.deletionTimestamp",
] as const;

export type IdentityPath = (typeof IDENTITY)[number];

const PATH = /^[^.[\]\s*]+(\[\])*(\.[^.[\]\s*]+(\[\])*)*$/;

/** All the paths that a `select` keeps, without their `[]`. Throws for one that is malformed. */
export function selectedPaths(select: readonly string[]): string[] {
  if (!Array.isArray(select)) throw new TypeError('`select` takes a list of paths, such as ["spec.nodeName"].');
  for (const path of select as unknown[]) {
    if (typeof path !== "string" || !PATH.test(path))
      throw new TypeError(`Cannot select ${JSON.stringify(path)}. Write a path such as "spec.containers[].image".`);
  }
  return [...new Set([...IDENTITY, ...select.map((path: string) => path.replaceAll("[]", ""))])];
}

function keep(mask: Draft, path: readonly string[]): void {
  // The rest of a path may be one key with dots in it, as a label's often is.
  mask.fields.set(path.join("."), true);
  const [first, ...rest] = path as [string, ...string[]];
  const known = mask.fields.get(first);
  if (known === true) return;
  const inner = known || { fields: new Map(), others: false };
  mask.fields.set(first, inner);
  keep(inner, rest);
}

/** Undefined if everything is kept. */
export function maskOf(paths: readonly string[] | undefined, dropManagedFields: boolean): Mask | undefined {
  if (!paths && !dropManagedFields) return undefined;
  const root: Draft = { fields: new Map(), others: !paths };
  for (const path of paths ?? []) keep(root, path.split("."));
  if (dropManagedFields) {
    const known = root.fields.get("metadata");
    const metadata: Draft = typeof known === "object" ? known : { fields: new Map(), others: true };
    metadata.fields.set("managedFields", false);
    root.fields.set("metadata", metadata);
  }
  return root;
}

export function maskOfField(mask: Mask, name: string): Mask | boolean {
  return mask.fields.get(name) ?? mask.others;
}

/** What a mask keeps of a frozen value. The decoders come to the same, without building the rest first. */
export function masked(value: unknown, mask: Mask): unknown {
  if (Array.isArray(value)) return Object.freeze(value.map((item) => masked(item, mask)));
  if (!isObject(value)) return value;
  const pairs: unknown[] = [];
  for (const [name, member] of Object.entries(value)) {
    const inner = maskOfField(mask, name);
    const kept = inner === true ? member : inner && maskedMember(member, inner);
    if (inner && kept !== undefined) pairs.push(name, kept);
  }
  return assemble(EMPTY_OBJECT, 0, pairs, 0, pairs.length);
}

/** A path that goes on below a string or a number is not about it: `labels.app.kubernetes.io/name` is not `app`. */
export function maskedMember(value: unknown, mask: Mask): unknown {
  return typeof value === "object" ? masked(value, mask) : undefined;
}
