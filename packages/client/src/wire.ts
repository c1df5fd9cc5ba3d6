import { KubeError } from "./errors.ts";

/** The fields that client-node's models rename, with their names on the wire. */
interface WireNames {
  _continue: "continue";
  _default: "default";
  _enum: "enum";
  _from: "from";
  _int: "int";
  x_kubernetes_embedded_resource: "x-kubernetes-embedded-resource";
  x_kubernetes_int_or_string: "x-kubernetes-int-or-string";
  x_kubernetes_list_map_keys: "x-kubernetes-list-map-keys";
  x_kubernetes_list_type: "x-kubernetes-list-type";
  x_kubernetes_map_type: "x-kubernetes-map-type";
  x_kubernetes_preserve_unknown_fields: "x-kubernetes-preserve-unknown-fields";
  x_kubernetes_validations: "x-kubernetes-validations";
}

/** `ref` and `schema` are renamed in JSON schemas only: a CRD version's `schema` keeps its name. */
type WireName<K, T> = K extends keyof WireNames
  ? WireNames[K]
  : K extends "ref" | "schema"
    ? "x_kubernetes_list_type" extends keyof T
      ? `$${K}`
      : K
    : K;

/** Forbids the models' own names, which the server does not know. Without it a model would pass for its wire form. */
type NoModelNames<T> = [keyof T & keyof WireNames] extends [never]
  ? unknown
  : string extends keyof T
    ? unknown
    : { readonly [K in keyof T & keyof WireNames]?: never };

/** A client-node model, or a type of your own, as it is on the wire and in a cache: read-only JSON. */
export type Wire<T> = unknown extends T
  ? unknown
  : T extends Date
    ? string
    : T extends readonly (infer Item)[]
      ? readonly Wire<Item>[]
      : T extends object
        ? { readonly [K in keyof T as WireName<K, T>]: Wire<T[K]> } & NoModelNames<T>
        : T;

/** What a patch or an applied object must also fit: no model's name, outside the data of a ConfigMap or Secret. */
export type WithWireNames<Body> = {
  readonly [K in keyof Body]: K extends keyof WireNames
    ? `write "${WireNames[K]}" instead` | undefined
    : K extends "data" | "stringData" | "binaryData"
      ? Body[K]
      : unknown extends Body[K]
        ? unknown
        : WithWireNames<Body[K]>;
};

export type Editable<T> = T extends object ? { -readonly [K in keyof T]: Editable<T[K]> } : T;

export interface OwnerReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
  readonly blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  readonly name?: string;
  readonly generateName?: string;
  readonly namespace?: string;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly creationTimestamp?: string;
  readonly deletionTimestamp?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly ownerReferences?: readonly OwnerReference[];
  readonly finalizers?: readonly string[];
  readonly managedFields?: readonly object[];
}

/** What every Kubernetes object has. */
export interface KubeObject {
  readonly apiVersion?: string;
  readonly kind?: string;
  readonly metadata?: ObjectMeta;
}

/**
 * The field that marks an object which lacks some of its own, and so is never written whole. Under `metadataOnly`,
 * where the kind is PartialObjectMetadata, it holds the real `apiVersion` and `kind`. Under `select`, it holds the
 * paths that were kept.
 */
export const PARTIAL = "kubeloom/partial";

type TypeMeta = Pick<KubeObject, "apiVersion" | "kind">;

export function isPartial(object: KubeObject): boolean {
  return PARTIAL in object || object.kind === "PartialObjectMetadata";
}

/** As the body of a write, a partial object would erase what it lacks. */
export function refusePartial(body: object): void {
  if (typeof body !== "object" || body === null || !isPartial(body)) return;
  throw new KubeError(
    "BAD_REQUEST",
    "A metadata-only or trimmed object cannot be written whole. Use modify(), or patch() with only what changes.",
  );
}

function selectionOf(object: KubeObject): readonly string[] | undefined {
  return (object as { [PARTIAL]?: { select?: readonly string[] } })[PARTIAL]?.select;
}

/** Whether the object comes from a cache with a `select`. */
export function isSelected(object: KubeObject): boolean {
  return selectionOf(object) !== undefined;
}

/** False if a `select` has left this field out, so that its absence says nothing. */
export function holdsField(object: KubeObject, path: string): boolean {
  return selectionOf(object)?.some((kept) => path === kept || path.startsWith(`${kept}.`)) ?? true;
}

/** The same for one label, whose key may have dots in it. */
export function holdsLabel(object: KubeObject, key: string): boolean {
  return holdsField(object, "metadata.labels") || selectionOf(object)!.includes(`metadata.labels.${key}`);
}

/** False if a `select` has left out this field and all that lies below it. */
export function holdsSomeOf(object: KubeObject, path: string): boolean {
  return holdsField(object, path) || selectionOf(object)!.some((kept) => kept.startsWith(`${path}.`));
}

/** Throws rather than let a field that was not selected pass for an empty one. */
export function requireField(object: KubeObject, path: string, holds = holdsField): void {
  if (!holds(object, path))
    throw new TypeError(`This needs "${path}" of ${object.kind ?? "the object"}. Add it to the kind's \`select\`.`);
}

/** An object's real type, also if it is metadata only. */
export function typeOf(object: KubeObject): TypeMeta {
  const marker = (object as { [PARTIAL]?: TypeMeta })[PARTIAL];
  const { apiVersion, kind } = object.kind === "PartialObjectMetadata" && marker?.kind ? marker : object;
  return { apiVersion, kind };
}

/** An object whose type was not named. */
export interface Unstructured extends KubeObject {
  readonly [field: string]: unknown;
}

/**
 * A mutable deep copy of JSON. Unlike `structuredClone`, it separates the equal parts that a cached object shares,
 * so that changing one never changes another.
 */
export function edit<T>(object: T): Editable<T> {
  const root: Record<string, unknown> = { object };
  // A loop, since a custom resource may nest deeper than the stack does.
  const pending = [root];
  for (let parent = pending.pop(); parent; parent = pending.pop()) {
    for (const key of Object.keys(parent)) {
      const value = parent[key];
      if (typeof value !== "object" || value === null) continue;
      const copy = Array.isArray(value) ? [...(value as unknown[])] : { ...value };
      parent[key] = copy;
      pending.push(copy as Record<string, unknown>);
    }
  }
  return root.object as Editable<T>;
}
