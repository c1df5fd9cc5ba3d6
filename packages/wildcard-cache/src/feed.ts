import type { KubeObject } from "@kubeloom/client";
import type { InformerEvent, Subscriber } from "@kubeloom/informer";
import type { ClusterEvent } from "@kubeloom/multicluster";
import { clusterOf } from "./keys.ts";

/** Adapts a subscriber of events that name their cluster to an informer's. */
export function withCluster<T extends KubeObject>(
  subscriber: Subscriber<ClusterEvent<T>>,
): Subscriber<InformerEvent<KubeObject>> {
  return (event) => subscriber({ ...event, cluster: clusterOf(event.object) } as ClusterEvent<T>);
}
