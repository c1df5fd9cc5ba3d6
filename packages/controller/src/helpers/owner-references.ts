import { typeOf, type KubeObject, type OwnerReference } from "@kubeloom/client";
import { requireField } from "@kubeloom/client/internal";

/** A reference that makes `owner` the controller of a child, so that the child is deleted with it. */
export function ownerReference(owner: KubeObject, { controller = true } = {}): OwnerReference {
  const { apiVersion, kind } = typeOf(owner);
  const { name, uid } = owner.metadata ?? {};
  if (!apiVersion || !kind || kind === "PartialObjectMetadata" || !name || !uid) {
    throw new TypeError(
      "An owner needs apiVersion, kind, name and uid: pass a whole object as the server returned it.",
    );
  }
  return { apiVersion, kind, name, uid, ...(controller && { controller, blockOwnerDeletion: true }) };
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  requireField(object, "metadata.ownerReferences");
  return object.metadata?.ownerReferences?.find((reference) => reference.controller);
}

export function isOwnedBy(object: KubeObject, owner: KubeObject): boolean {
  requireField(object, "metadata.ownerReferences");
  return object.metadata?.ownerReferences?.some(({ uid }) => uid === owner.metadata?.uid) ?? false;
}

/** A copy of `child` that `owner` controls, in the owner's namespace unless it names one. */
export function withOwner<T extends KubeObject>(child: T, owner: KubeObject): T {
  const reference = ownerReference(owner);
  const home = owner.metadata?.namespace;
  const namespace = child.metadata?.namespace ?? home;
  // The garbage collector would take the owner for absent, and delete the child.
  if (home && namespace !== home) throw new TypeError(`An owner in "${home}" cannot own an object in "${namespace}".`);
  const other = controllerOf(child);
  if (other && other.uid !== reference.uid)
    throw new Error(`The object is controlled by ${other.kind} "${other.name}" already.`);
  const kept = child.metadata?.ownerReferences?.filter(({ uid }) => uid !== reference.uid) ?? [];
  return {
    ...child,
    metadata: { ...child.metadata, ...(namespace && { namespace }), ownerReferences: [...kept, reference] },
  };
}
