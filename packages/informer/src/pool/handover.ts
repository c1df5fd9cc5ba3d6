import type { KubeObject } from "@kubeloom/client";
import type { Membership } from "../merge/part.ts";
import { isOlder } from "../resource-version.ts";
import type { SharedInformer } from "./shared-informer.ts";

function namespaceOf({ metadata }: KubeObject): string {
  return metadata?.namespace ?? "";
}

/** Of an informer that watches all namespaces. */
export const BY_NAMESPACE: Membership = {
  memberOf: namespaceOf,
  index: { name: "namespace", valuesOf: (object) => [namespaceOf(object)] },
};

function versionsIn(shared: SharedInformer, namespace: string): Map<string, string | undefined> {
  const versions = new Map<string, string | undefined>();
  const where = shared.selection.namespace ? {} : { index: BY_NAMESPACE.index, value: namespace };
  shared.forEach(where, (key, { metadata }) => versions.set(key, metadata?.resourceVersion));
  return versions;
}

/**
 * Whether one informer has yet to see something in a namespace that another has seen. If it took over now, subscribers
 * would hear an object go back in time, vanish, or return from its deletion.
 */
export function lagsBehind(next: SharedInformer, serving: SharedInformer, namespace: string): boolean {
  const theirs = versionsIn(next, namespace);
  const ours = versionsIn(serving, namespace);
  // Where `next` lacks an object, it has either deleted it or not reached it.
  for (const [key, version] of ours)
    if (isOlder(theirs.get(key) ?? next.informer.resourceVersion, version)) return true;
  // Where `serving` lacks an object whose version it has reached, it has deleted it.
  for (const [key, version] of theirs)
    if (!ours.has(key) && isOlder(serving.informer.resourceVersion, version) === false) return true;
  return false;
}
