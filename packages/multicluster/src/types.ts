import type { ApiResource, ClientConfig, ClientOptions, ErrorHandler, ResourceName } from "@kubeloom/client";
import type { InformerStatus, ListWatchTuning } from "@kubeloom/informer";

export interface KindName {
  readonly apiVersion: string;
  readonly kind: string;
}

export interface WantedResource extends KindName {
  /** The default is all namespaces. A cluster-scoped kind ignores it. */
  readonly namespace?: string | undefined;
}

export interface ClusterSpec {
  /** How to reach the cluster, or why it cannot be. With an error it holds nothing, and is listed among failures. */
  readonly config: ClientConfig | Error;
  /** Exactly what to watch there. Left out, it is every kind that a subscription or a read has named. */
  readonly resources?: readonly (WantedResource | (ResourceName & Pick<WantedResource, "namespace">))[] | undefined;
}

export interface ResourceStatus extends WantedResource, InformerStatus {
  /** What the cluster calls the kind, once it has been asked. */
  readonly resolved: ApiResource | undefined;
  /** Whether it has ever had a whole snapshot, and so has something to read. */
  readonly cached: boolean;
  readonly size: number;
}

export interface ClusterStatus {
  readonly name: string;
  /** Why there is no client for it. */
  readonly error: Error | undefined;
  readonly resources: readonly ResourceStatus[];
}

export interface MultiClusterOptions extends Omit<ListWatchTuning, "resolver">, ClientOptions {
  /** The pause between one cluster's start and the next. The default is 10 ms. */
  readonly staggerMs?: number | undefined;
  /** How long a kind's first read, or a subscription's `ready()`, waits for slow clusters. The default is 3 s. */
  readonly syncWaitMs?: number | undefined;
  /** Hears of each new failure. The default writes it to stderr. */
  readonly onError?: ErrorHandler | undefined;
  /** Stops everything. */
  readonly signal?: AbortSignal | undefined;
}
