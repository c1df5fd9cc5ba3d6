import { isObject } from "./json.ts";
import type { Requester } from "./requester.ts";
import type { KubeObject, OwnerReference } from "./wire.ts";

/** The owners that an object, a merge patch or a JSON patch names. */
function ownersIn(body: object): OwnerReference[] {
  const named = Array.isArray(body)
    ? (body as { path?: string; value?: unknown }[])
        .filter(({ path }) => path?.startsWith("/metadata/ownerReferences"))
        .flatMap(({ value }) => value)
    : [(body as KubeObject).metadata?.ownerReferences].flat();
  return named.filter((each) => isObject(each) && each.apiVersion && each.kind) as OwnerReference[];
}

/**
 * Refuses a write that would give a cluster-scoped object a namespaced owner. The server would store that, and the
 * garbage collector could never find the owner. One that the stored object has already is no fault of this write.
 */
export async function refuseNamespacedOwners(
  { discovery }: Requester,
  body: object,
  readStored: () => Promise<KubeObject | undefined>,
  signal: AbortSignal | undefined,
): Promise<void> {
  for (const { apiVersion, kind, name, uid } of ownersIn(body)) {
    const type = discovery.known({ apiVersion, kind }) ?? (await discovery.describe({ apiVersion, kind }, { signal }));
    if (!type?.namespaced) continue;
    const stored = await readStored();
    if (stored?.metadata?.ownerReferences?.some((owner) => owner.uid === uid)) continue;
    throw new TypeError(
      `${kind} "${name}" is namespaced, so it cannot own a cluster-scoped object, which would never be collected. Delete that object in a finalizer instead.`,
    );
  }
}
