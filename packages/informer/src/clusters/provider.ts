import type { CallOptions, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import type { Query } from "@kubeloom/indexer";
import type { CacheFeed, InformerEvent } from "../feed.ts";
import type { Failure } from "../merge/part.ts";
import type { Reader } from "../reader.ts";

/** Its `key` is `joinClusterKey(cluster, key)`. */
export type ClusterEvent<T> = InformerEvent<T> & { readonly cluster: string };

/**
 * One kind in every cluster, present and future. A cluster that leaves is heard as deletes with `left`. A subscription's
 * `ready()` does not wait for a cluster that is failing.
 */
export type ClusterFeed<T> = CacheFeed<T, ClusterEvent<T>>;

/** One cluster of a provider. It finds its cluster anew at each call, so it outlasts changes to it. */
export interface ClusterView extends Reader {
  readonly name: string;
}

export interface ClusterItem<T> {
  readonly cluster: string;
  readonly object: T;
}

export interface ClusterFailure extends Failure {
  readonly cluster: string;
}

/** The answer to a read across clusters. It is whole and current only if there are no failures. */
export interface ClusterResults<T, F extends ClusterFailure = ClusterFailure> {
  readonly items: ClusterItem<T>[];
  readonly failures: F[];
}

export interface ClusterChange {
  readonly type: "add" | "remove";
  readonly cluster: string;
}

/** All that a multi-cluster controller uses. Written against this, it runs on any provider. */
export interface ClusterProvider extends AsyncDisposable {
  feed<T extends KubeObject = Unstructured>(type: Kind<T>): ClusterFeed<T>;
  /** Indexes a kind in every cluster, present and future. */
  addIndex: Reader["addIndex"];
  cluster(name: string): ClusterView;
  list<T extends KubeObject = Unstructured>(type: Kind<T>, options?: Query & CallOptions): Promise<ClusterResults<T>>;
  byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options?: Query & CallOptions,
  ): Promise<ClusterResults<T>>;
  /** Hears an add for each cluster that is there, then of those that come and go. Returns the way to stop. */
  onCluster(listener: (change: ClusterChange) => void): () => void;
  stop(): Promise<void>;
}
