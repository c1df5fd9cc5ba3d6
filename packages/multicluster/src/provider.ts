import type { Write } from "@kubeloom/client";
import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import type { IndexFunction, Query } from "@kubeloom/indexer";
import type { InformerEvent, InformerStatus, ReadyOptions, Subscriber } from "@kubeloom/informer";

/** Its `key` is `joinClusterKey(cluster, key)`. */
export type ClusterEvent<T> = InformerEvent<T> & { readonly cluster: string };

export interface Abortable {
  readonly signal?: AbortSignal | undefined;
}

export interface FeedSubscription extends Disposable {
  /** The subscriber has handled what is there. A cluster that is failing is not waited for. */
  ready(options?: ReadyOptions): Promise<void>;
  unsubscribe(): void;
}

/** One kind in every cluster, present and future. A controller takes it as `for`, in `owns` and in `watch()`. */
export interface ClusterFeed<T> {
  /** Never set: it only carries the type. */
  readonly "~object"?: T;
  readonly description: string;
  readonly status?: InformerStatus;
  /** The subscriber first gets what is cached, then every change. A cluster that leaves is heard as deletes. */
  subscribe(subscriber: Subscriber<ClusterEvent<T>>, options?: Abortable): FeedSubscription;
  /** Resolves when the key's cluster shows these writes. Undefined if it does already. */
  writesShown(writes: readonly Write[] | undefined, key: string): Promise<unknown> | undefined;
}

/**
 * One cluster. Keys here are plain: `namespace/name`. A read waits for the sync and for the writes of `client`, or
 * rejects with the cause. In a cluster that the provider does not have, reads find nothing.
 */
export interface ClusterView {
  readonly name: string;
  readonly client: Client;
  get<T extends KubeObject = Unstructured>(type: Kind<T>, key: string, options?: Abortable): Promise<T | undefined>;
  list<T extends KubeObject = Unstructured>(type: Kind<T>, options?: Query & Abortable): Promise<T[]>;
  byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options?: Abortable,
  ): Promise<T[]>;
}

export interface ClusterItem<T> {
  readonly cluster: string;
  readonly object: T;
}

export interface ClusterFailure {
  readonly cluster: string;
  readonly error: Error;
  /** True: `items` has what the cluster last held. False: some or all of its objects are missing. */
  readonly stale: boolean;
}

/** The answer to a read across clusters. It is whole and current only if there are no failures. */
export interface ClusterResults<T> {
  readonly items: ClusterItem<T>[];
  readonly failures: ClusterFailure[];
}

export interface ClusterChange {
  readonly type: "add" | "remove";
  readonly cluster: string;
}

/** All that a multi-cluster controller uses. Written against this, it runs on any provider. */
export interface ClusterProvider extends AsyncDisposable {
  feed<T extends KubeObject = Unstructured>(type: Kind<T>): ClusterFeed<T>;
  /** Indexes a kind in every cluster, present and future. */
  addIndex<T extends KubeObject = Unstructured>(type: Kind<T>, name: string, valuesOf: IndexFunction<T>): void;
  cluster(name: string): ClusterView;
  list<T extends KubeObject = Unstructured>(type: Kind<T>, options?: Query & Abortable): Promise<ClusterResults<T>>;
  byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options?: Abortable,
  ): Promise<ClusterResults<T>>;
  /** Hears an add for each cluster that is there, then of those that come and go. Returns the way to stop. */
  onCluster(listener: (change: ClusterChange) => void): () => void;
  stop(): Promise<void>;
}
