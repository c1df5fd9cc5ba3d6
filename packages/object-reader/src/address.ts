import { pathSegment, type ResolvedName } from "@kubeloom/client";
import { collectionPath } from "@kubeloom/client/internal";
import { joinKey } from "@kubeloom/indexer";

/** Names one object with no need for discovery. */
export interface ObjectAddress {
  /** Empty or left out for the core group. */
  readonly group?: string | undefined;
  readonly version: string;
  /** The plural name, as in URLs. */
  readonly resource: string;
  /** Empty or left out for a cluster-scoped object, and only then. */
  readonly namespace?: string | undefined;
  readonly name: string;
}

export interface Location {
  readonly type: ResolvedName;
  /** The URL path of the object's collection. */
  readonly collection: string;
  /** The URL path of the object, which is its identity. */
  readonly path: string;
  /** Its key in an informer. */
  readonly key: string;
}

/** Throws a TypeError for an address that no object can have. */
export function locate({ group, version, resource, namespace, name }: ObjectAddress): Location {
  pathSegment(version, "version");
  if (group) pathSegment(group, "group");
  const type = { apiVersion: group ? `${group}/${version}` : version, resource, namespaced: Boolean(namespace) };
  const collection = collectionPath(type, namespace);
  return { type, collection, path: `${collection}/${pathSegment(name)}`, key: joinKey({ namespace, name }) };
}
