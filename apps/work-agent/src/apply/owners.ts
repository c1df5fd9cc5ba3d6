import { isDeepStrictEqual } from "node:util";
import type { KubeObject, OwnerReference, Resource, Unstructured } from "@kubeloom/client";
import { groupOf } from "@kubeloom/client/internal";
import { API_GROUP, RECORDS } from "../api.ts";

export function isRecord({ apiVersion, kind }: OwnerReference): boolean {
  return kind === RECORDS.kind && groupOf(apiVersion) === API_GROUP;
}

/** The object's owners with ours among them, or not. A reference to an earlier record of our name counts as ours. */
export function ownersWith(object: KubeObject, owner: OwnerReference, owned: boolean): readonly OwnerReference[] {
  const owners = object.metadata?.ownerReferences ?? [];
  const at = owners.findIndex((each) => isRecord(each) && each.name === owner.name);
  if (at < 0) return owned ? [...owners, owner] : owners;
  return owned ? owners.with(at, owner) : owners.toSpliced(at, 1);
}

/** Adds or removes our reference and changes nothing else. Rejects with CONFLICT if the object has changed. */
export async function setOwner(
  resource: Resource<Unstructured>,
  object: Unstructured,
  owner: OwnerReference,
  owned: boolean,
  signal: AbortSignal,
): Promise<Unstructured> {
  const { uid, resourceVersion, ownerReferences: before = [] } = object.metadata ?? {};
  const ownerReferences = ownersWith(object, owner, owned);
  if (isDeepStrictEqual(ownerReferences, before)) return object;
  return resource.patch(object, { metadata: { uid, resourceVersion, ownerReferences } }, { signal });
}
