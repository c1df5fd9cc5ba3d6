import type { ResourceName } from "@kubeloom/client";
import { checkResourceName } from "@kubeloom/client/internal";
import { splitKey } from "@kubeloom/indexer";
import { formatFieldSelector } from "@kubeloom/indexer/internal";
import type { Form } from "../reader.ts";
import { isOlder } from "../resource-version.ts";
import type { ReadScope } from "./leasable.ts";
import type { Registry } from "./registry.ts";
import type { SharedInformer } from "./shared-informer.ts";

/**
 * The running informers that hold all that a read is about, widest first. One with a label selector never does: what it
 * lacks may only be unlabelled.
 */
export function informersCovering(
  registry: Registry,
  type: ResourceName,
  { namespace, key }: ReadScope,
  { metadataOnly }: Form,
): SharedInformer[] {
  checkResourceName(type);
  // Such a list is about the pool's own namespaces, which the pool's own informer covers.
  if (namespace === undefined && key === undefined) return [];
  const covering = [registry.find(type, { metadataOnly })];
  if (namespace !== undefined) covering.push(registry.find(type, { namespace, metadataOnly }));
  if (key !== undefined && !covering.some((shared) => shared?.status.state === "live")) {
    const fieldSelector = formatFieldSelector({ "metadata.name": splitKey(key).name });
    covering.push(registry.find(type, { namespace, metadataOnly, fieldSelector }));
  }
  return covering.filter((shared) => shared !== undefined);
}

/** Of the live ones. Another may not have seen the change that a reconcile is about, and would report its object absent. */
export function furthestAlong(informers: readonly SharedInformer[]): SharedInformer | undefined {
  let furthest: SharedInformer | undefined;
  for (const shared of informers) {
    if (shared.status.state !== "live") continue;
    if (!furthest || isOlder(furthest.informer.resourceVersion, shared.informer.resourceVersion)) furthest = shared;
  }
  return furthest;
}
