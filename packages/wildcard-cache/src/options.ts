import type { Editable, ErrorHandler, Unstructured } from "@kubeloom/client";
import type { ListWatchTuning, ReadOptions } from "@kubeloom/informer";

export interface WildcardCacheOptions extends Omit<ListWatchTuning, "resolver"> {
  /**
   * The `status.identityHash` of the APIExport behind each bound resource, by `plural.group`. A shard needs it; a
   * virtual workspace does not.
   */
  readonly identityHashes?: Readonly<Record<string, string>> | undefined;
  /** The first cluster to look kinds up in, where a shard's discovery across clusters lacks them. The default is "root". */
  readonly discoveryCluster?: string | undefined;
  /** With false, a read of a kind that no `start()`, feed or subscription has started is refused. */
  readonly startOnRead?: boolean | undefined;
  /** Gets a mutable copy of each object of every kind, and returns what to cache. The cluster annotation is kept. */
  readonly transform?: ((object: Editable<Unstructured>) => Unstructured) | undefined;
  /** Hears of every failure. The default writes each new one to stderr. */
  readonly onError?: ErrorHandler | undefined;
  /** Stops the cache. */
  readonly signal?: AbortSignal | undefined;
}

export interface ViewSubscribeOptions extends ReadOptions {
  /** Replays the cluster's objects as updates this often, with no request. */
  readonly resyncMs?: number | undefined;
}
