import { typeOf, type KubeObject } from "@kubeloom/client";
import { groupOf, requireField } from "@kubeloom/client/internal";
import { joinClusterKey, joinKey } from "@kubeloom/indexer";
import { controllerOf } from "./helpers/owner-references.ts";

/**
 * Maps children to the keys of their owners. It learns the owners' kind and scope from the owners themselves: until it
 * has seen one, there is none to reconcile, and each is reconciled when it is first seen.
 */
export class Owners {
  #group: string | undefined;
  #kind: string | undefined;
  #namespaced = false;
  #seen = false;

  constructor(type: { readonly apiVersion: string; readonly kind?: string | undefined } | undefined) {
    this.#group = type && groupOf(type.apiVersion);
    this.#kind = type?.kind;
  }

  learn(owner: KubeObject): void {
    if (this.#seen) return;
    this.#seen = true;
    this.#namespaced = Boolean(owner.metadata?.namespace);
    const { apiVersion = "", kind } = typeOf(owner);
    // A transform may have dropped a metadata-only object's real type.
    if (kind === "PartialObjectMetadata") return;
    this.#group ??= groupOf(apiVersion);
    this.#kind ??= kind;
  }

  keysOf(child: KubeObject, cluster: string | undefined, anyOwner: boolean): string[] {
    requireField(child, "metadata.ownerReferences");
    if (!this.#seen) return [];
    const references = anyOwner ? (child.metadata?.ownerReferences ?? []) : [controllerOf(child)];
    return references.flatMap((owner) => {
      if (!owner || owner.kind !== (this.#kind ?? owner.kind)) return [];
      if (this.#group !== undefined && groupOf(owner.apiVersion) !== this.#group) return [];
      const key = joinKey({ namespace: this.#namespaced ? child.metadata?.namespace : undefined, name: owner.name });
      return cluster === undefined ? key : joinClusterKey(cluster, key);
    });
  }
}
