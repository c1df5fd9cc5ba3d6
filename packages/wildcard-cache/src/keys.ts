import type { KubeObject } from "@kubeloom/client";
import { joinClusterKey, objectKey } from "@kubeloom/indexer";
import type { Index, Membership } from "@kubeloom/informer/internal";

export const CLUSTER_ANNOTATION = "kcp.io/cluster";

/** Stands for every logical cluster, as it does in kcp's URLs. No cluster has this name. */
export const ALL_CLUSTERS = "*";

/** The name of the logical cluster that an object was read from. Throws if it did not come from kcp. */
export function clusterOf(object: KubeObject): string {
  const cluster = object.metadata?.annotations?.[CLUSTER_ANNOTATION];
  if (!cluster) throw new TypeError(`The object has no ${CLUSTER_ANNOTATION} annotation, so it is in no cluster.`);
  return cluster;
}

/** Objects carry their cluster's name and never its path, so a view of a path would be empty for ever. */
export function checkClusterName(name: string): void {
  if (typeof name === "string" && /^(system(:[\w-]+)+|\w[\w.-]*)$/.test(name)) return;
  throw new TypeError(
    `${JSON.stringify(name)} is not the name of a logical cluster. Give its ${CLUSTER_ANNOTATION}, not a workspace path.`,
  );
}

export function storeKey(object: KubeObject): string {
  return joinClusterKey(clusterOf(object), objectKey(object));
}

/** Files each object under its cluster. */
export const BY_CLUSTER: Index = { name: "cluster", valuesOf: (object) => [clusterOf(object)] };

export const MEMBERSHIP: Membership = { memberOf: clusterOf, index: BY_CLUSTER };

const scopedIndexes = new WeakMap<Index, Index>();

/** The index that files each of another's values under the object's cluster, as `joinClusterKey` writes it. */
export function withinCluster(index: Index): Index {
  let scoped = scopedIndexes.get(index);
  if (!scoped) {
    const valuesOf: Index["valuesOf"] = (object) =>
      index.valuesOf(object).map((value) => joinClusterKey(clusterOf(object), value));
    scoped = { name: index.name, valuesOf };
    scopedIndexes.set(index, scoped);
  }
  return scoped;
}

export const BY_NAMESPACE = withinCluster({
  name: "namespace",
  valuesOf: ({ metadata }) => [metadata?.namespace ?? ""],
});
