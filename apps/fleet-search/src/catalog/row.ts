import type { KubeObject, ObjectMeta } from "@kubeloom/client";

export const CLUSTER_ANNOTATION = "resource.karmada.io/cached-from-cluster";

/** An object as it is served: with the annotation that names its cluster. */
export interface Row extends KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta & { readonly name: string; readonly annotations: Readonly<Record<string, string>> };
}

export function toRow(cluster: string, object: KubeObject): Row {
  const annotations = { ...object.metadata?.annotations, [CLUSTER_ANNOTATION]: cluster };
  return { ...object, metadata: { ...object.metadata, annotations } } as Row;
}

export function clusterOf(row: Row): string {
  return row.metadata.annotations[CLUSTER_ANNOTATION]!;
}
