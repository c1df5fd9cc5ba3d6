import type { KubeObject, Unstructured, Wire } from "./wire.ts";

/** Names a resource by its kind, which discovery resolves, or outright, which needs no discovery. */
export type ResourceName =
  | {
      readonly apiVersion: string;
      readonly kind: string;
      readonly resource?: undefined;
      readonly namespaced?: undefined;
    }
  | { readonly apiVersion: string; readonly resource: string; readonly namespaced: boolean; readonly kind?: string };

/** A resource's name, with the type of its objects. */
export type Kind<T extends KubeObject = Unstructured> = ResourceName & {
  /** Never set: it only carries the type. */
  readonly "~object"?: T;
};

/** Ties a type to a resource's name: `kind<V1Pod>({ apiVersion: "v1", kind: "Pod" })`. */
export function kind<T extends object = Unstructured>(
  name: ResourceName,
): Kind<Wire<T> extends KubeObject ? Wire<T> : Wire<T> & KubeObject> {
  checkResourceName(name);
  return Object.freeze({ ...name });
}

export function checkResourceName(name: ResourceName | undefined): void {
  const named = name?.resource === undefined ? name?.kind : name.resource && typeof name.namespaced === "boolean";
  if (!named || typeof name?.apiVersion !== "string" || !/^[^/]+(\/[^/]+)?$/.test(name.apiVersion)) {
    throw new TypeError(
      `${JSON.stringify(name)} names no resource. Give { apiVersion, kind }, or { apiVersion, resource, namespaced }.`,
    );
  }
}

/** The API group of an `apiVersion`: "" for the core group. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** A name for messages, such as "apps/v1 Deployment". */
export function describeKind(name: ResourceName): string {
  return `${name.apiVersion} ${name.kind ?? name.resource}`;
}
