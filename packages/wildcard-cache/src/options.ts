import type { Editable, ResourceName, Unstructured } from "@kubeloom/client";
import { describeKind } from "@kubeloom/client/internal";
import type { Query } from "@kubeloom/indexer";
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
  readonly onError?: ((error: Error, description: string) => void) | undefined;
  /** Stops the cache. */
  readonly signal?: AbortSignal | undefined;
}

/** Whole objects and their metadata alone are cached apart. */
export type Form = Pick<ReadOptions, "metadataOnly">;

export type ListOptions = Query & ReadOptions;

export interface ViewSubscribeOptions extends ReadOptions {
  /** Replays the cluster's objects as updates this often, with no request. */
  readonly resyncMs?: number | undefined;
}

/** Names one kind in one form, for maps and for messages. */
export function describeForm(type: ResourceName, { metadataOnly }: Form): string {
  return metadataOnly ? `${describeKind(type)} (metadata only)` : describeKind(type);
}
