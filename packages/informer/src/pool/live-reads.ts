import { edit, type KubeObject, type ResourceName } from "@kubeloom/client";
import { splitKey } from "@kubeloom/indexer";
import { matching } from "../indexes.ts";
import { share } from "../json/share.ts";
import type { ListOptions, ReadOptions } from "../reader.ts";
import type { Registry } from "./registry.ts";

/** An object from the server, as the pool would cache it. What a transform takes out must not come back this way. */
function asCached(registry: Registry, type: ResourceName, object: KubeObject): KubeObject {
  const { managedFields, transform } = registry.settingsFor(type);
  const draft = edit(object);
  if (managedFields === "drop") delete draft.metadata?.managedFields;
  const result = transform ? transform(draft) : draft;
  if (typeof result !== "object" || result === null) throw new TypeError("A transform must return the object.");
  return share(result);
}

export async function getFromServer(
  registry: Registry,
  type: ResourceName,
  key: string,
  { signal }: ReadOptions,
): Promise<KubeObject | undefined> {
  const { client } = registry;
  // As in a cache, a cluster-scoped kind ignores the namespace in a key.
  const { namespaced } = await client.discovery.resolve(type, { signal });
  const found = await client.resource(type).find(namespaced ? key : splitKey(key).name, { signal });
  return found && asCached(registry, type, found);
}

export async function listFromServer(
  registry: Registry,
  type: ResourceName,
  options: ListOptions,
): Promise<KubeObject[]> {
  const { namespace, labelSelector, signal } = options;
  // The field selector stays here: it may name any path, and is about the object as transformed.
  const { items } = await registry.client.resource(type).list({ namespace, labelSelector, signal });
  return matching(
    items.map((item) => asCached(registry, type, item)),
    options,
  );
}
