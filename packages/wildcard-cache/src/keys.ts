import type { KubeObject } from "@kubeloom/client";
import { joinClusterKey, objectKey, type IndexFunction } from "@kubeloom/indexer";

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

/** What a value is filed under, and looked up by, for one cluster or for `ALL_CLUSTERS`. */
export const scopedValue = joinClusterKey;

export const BY_CLUSTER = "cluster";
export const BY_NAMESPACE = "cluster-and-namespace";

export const CLUSTER_INDEXES: Readonly<Record<string, IndexFunction<KubeObject>>> = {
  [BY_CLUSTER]: (object) => [clusterOf(object)],
  [BY_NAMESPACE]: (object) => [scopedValue(clusterOf(object), object.metadata?.namespace ?? "")],
};

export function fieldIndexName(name: string): string {
  return `field:${name}`;
}

/** Files each of an object's values under its own cluster and under all. */
export function fieldIndex(valuesOf: IndexFunction<KubeObject>): IndexFunction<KubeObject> {
  return (object) => {
    const cluster = clusterOf(object);
    return valuesOf(object).flatMap((value) => [scopedValue(cluster, value), scopedValue(ALL_CLUSTERS, value)]);
  };
}
