import type { Client, Kind, KubeObject, ResourceName, Unstructured, Write } from "@kubeloom/client";
import type { IndexFunction } from "@kubeloom/indexer";
import { checkOptions } from "@kubeloom/indexer/internal";
import type { ClusterEvent, ClusterFeed, Form, ListOptions, PooledInformer, ReadyOptions } from "@kubeloom/informer";
import { KIND_SETTINGS } from "@kubeloom/informer/internal";
import { Informers } from "./informers.ts";
import { ALL_CLUSTERS, clusterOf } from "./keys.ts";
import type { WildcardCacheOptions } from "./options.ts";
import { WorkspaceView } from "./view.ts";

/** Caches each kind for all the logical clusters of one kcp shard or virtual workspace, over one watch. */
export class WildcardCache implements AsyncDisposable {
  readonly #informers: Informers;

  /** The client's URL is the base, without `/clusters/…`. No request is made until a kind is used. */
  constructor(client: Client, options: WildcardCacheOptions = {}) {
    checkOptions(options, ["identityHashes", "discoveryCluster", "startOnRead", "onError", ...KIND_SETTINGS]);
    this.#informers = new Informers(client, options);
  }

  /** The informers that run now, with their status. */
  get informers(): PooledInformer[] {
    return this.#informers.pool.informers;
  }

  /** A view of one logical cluster, by its name. It holds no objects and needs no disposal. */
  cluster(name: string): WorkspaceView {
    return new WorkspaceView(this.#informers, name);
  }

  /** The objects of every cluster. `clusterOf()` tells which each is in. */
  list<T extends KubeObject = Unstructured>(type: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    return this.#informers.list(type, ALL_CLUSTERS, options) as Promise<T[]>;
  }

  /** Indexes a kind for this cache and all its views, at any time. Adding the same function again does nothing. */
  addIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    name: string,
    valuesOf: IndexFunction<T>,
    form: Form = {},
  ): void {
    this.#informers.indexes.of(type, form).add(name, valuesOf);
  }

  /** The objects of every cluster under a value of an index. */
  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: ListOptions = {},
  ): Promise<T[]> {
    const declared = this.#informers.indexes.of(type, options).get(index);
    return (await this.#informers.byIndex(type, ALL_CLUSTERS, declared, value, options)) as T[];
  }

  /** A kind's events in every cluster, for a controller or a subscriber. Its informer starts at once. */
  feed<T extends KubeObject = Unstructured>(type: Kind<T>, form: Form = {}): ClusterFeed<T> {
    const shared = this.#informers.part(type, ALL_CLUSTERS, form);
    return {
      description: `${shared.description} in all clusters`,
      get status() {
        return shared.status;
      },
      subscribe: (subscriber, { signal } = {}) =>
        shared.subscribe((event) => subscriber({ ...event, cluster: clusterOf(event.object) } as ClusterEvent<T>), {
          signal,
        }),
      writesShown: (writes) => this.writesShown(writes),
    };
  }

  /** Starts a kind's informer unless it runs, and waits for its sync. */
  async start(type: ResourceName, options: Form & ReadyOptions = {}): Promise<void> {
    return this.#informers.part(type, ALL_CLUSTERS, options).ready(options);
  }

  /** Stops a kind's informer, and ends its feeds and subscriptions. Its next use starts a new one, with its indexes. */
  release(type: ResourceName, form: Form = {}): void {
    this.#informers.release(type, form);
  }

  /** Resolves when the cache shows these writes, or all so far. Undefined if it does already. */
  writesShown(writes?: readonly Write[]): Promise<unknown> | undefined {
    return this.#informers.pool.writesShown(writes);
  }

  /** Stops every informer. The client stays open. */
  stop(): Promise<void> {
    return this.#informers.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
