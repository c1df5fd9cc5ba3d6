import type { KubeObject, ResourceName } from "@kubeloom/client";
import { PARTIAL } from "@kubeloom/client/internal";
import { splitKey } from "@kubeloom/indexer";
import { matching } from "../indexes.ts";
import { share } from "../json/share.ts";
import { Shape } from "../list-watch/shape.ts";
import type { ListOptions, ReadOptions } from "../reader.ts";
import { masked } from "../select/mask.ts";
import { transformed } from "../transformed.ts";
import type { Registry } from "./registry.ts";

/** Makes objects from the server as the pool would cache them. What a transform takes out must not come back this way. */
function cachedFormOf(registry: Registry, type: ResourceName): (object: KubeObject) => KubeObject {
  const settings = registry.settingsFor(type);
  const { transform } = settings;
  const { mask, marker } = new Shape(settings);
  return (object) => {
    const kept = mask ? (masked(object, mask) as KubeObject) : object;
    const marked = marker ? { ...kept, [PARTIAL]: marker } : kept;
    return share(transform ? transformed(marked, transform) : marked);
  };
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
  return found && cachedFormOf(registry, type)(found);
}

export async function listFromServer(
  registry: Registry,
  type: ResourceName,
  options: ListOptions,
): Promise<KubeObject[]> {
  const { namespace, labelSelector, signal } = options;
  // The field selector stays here: it may name any path, and is about the object as transformed.
  const { items } = await registry.client.resource(type).list({ namespace, labelSelector, signal });
  return matching(items.map(cachedFormOf(registry, type)), options);
}
