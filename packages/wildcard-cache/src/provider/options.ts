import type { ClientOptions, Kind, Unstructured } from "@kubeloom/client";
import type { ClusterFailure, ClusterResults } from "@kubeloom/informer";
import type { WildcardCacheOptions } from "../options.ts";

/** The kind whose objects show which clusters to engage. */
export interface Marker {
  readonly type: Kind;
  isReady(object: Unstructured): boolean;
}

export interface WorkspaceProviderOptions
  extends Omit<WildcardCacheOptions, "identityHashes" | "discoveryCluster" | "startOnRead">, ClientOptions {
  /** The name of the APIExportEndpointSlice, in the workspace that the configuration leads to. */
  readonly endpointSlice: string;
  /** The default is APIBinding, while its condition Ready is True. */
  readonly marker?: Marker | undefined;
  /** How long a kind's first read, or a subscription's `ready()`, waits for slow shards. The default is 15 s. */
  readonly syncWaitMs?: number | undefined;
}

/** Its `cluster` is `*` where it is not known which clusters there are. */
export interface ShardFailure extends ClusterFailure {
  /** The URL that is failing: a shard's, or that of the workspace with the endpoint slice. */
  readonly shard: string;
}

export type WorkspaceResults<T> = ClusterResults<T, ShardFailure>;
