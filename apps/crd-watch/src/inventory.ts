import { messageOf } from "@kubeloom/client/internal";
import type { ServedResource } from "@kubeloom/crd-controller";
import { Informer } from "@kubeloom/informer";
import { firstSync, objectsOf, type Target } from "./objects.ts";

export type InventoryRow = Pick<ServedResource, "kind" | "apiVersion" | "versions" | "namespaced"> & {
  /** The CRD's name. */
  readonly resource: string;
  readonly count?: number;
  readonly error?: string;
};

/** Counts the objects of every matching resource, all at once, so that one that fails or hangs delays no other. */
export function inventory(target: Target, seconds: number): Promise<InventoryRow[]> {
  const count = async (resource: ServedResource): Promise<InventoryRow> => {
    const { name, kind, apiVersion, versions, namespaced } = resource;
    const row = { resource: name, kind, apiVersion, versions, namespaced };
    const objects = new Informer(objectsOf(target, resource), { onError: () => {} });
    try {
      await firstSync(objects, seconds);
      return { ...row, count: objects.size };
    } catch (error) {
      return { ...row, error: messageOf(error) };
    } finally {
      await objects.stop();
    }
  };
  const resources = target.crds.served.list().filter(target.filter);
  return Promise.all(resources.sort((a, b) => a.name.localeCompare(b.name, "en")).map(count));
}
