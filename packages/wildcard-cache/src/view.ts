import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import type { IndexFunction } from "@kubeloom/indexer";
import type { CacheFeed, ClusterView, Form, InformerEvent, ListOptions, ReadOptions } from "@kubeloom/informer";
import type { Subscriber, Subscription } from "@kubeloom/informer";
import { withPlainKeys } from "@kubeloom/informer/internal";
import type { Informers } from "./informers.ts";
import { BY_CLUSTER, checkClusterName } from "./keys.ts";
import type { ViewSubscribeOptions } from "./options.ts";

/**
 * One logical cluster's share of a wildcard cache. Keys here are plain: `namespace/name`. A read waits for the sync
 * and for the writes of `client`, or rejects with the cause.
 */
export class WorkspaceView implements ClusterView {
  readonly name: string;
  readonly #informers: Informers;
  #client: Client | undefined;

  /** @internal Use `cache.cluster()`. */
  constructor(informers: Informers, name: string) {
    checkClusterName(name);
    this.#informers = informers;
    this.name = name;
  }

  /** Talks to `/clusters/<name>`. Its reads go to the server, not to the cache. */
  get client(): Client {
    this.#client ??= this.#informers.clientOf(this.name);
    return this.#client;
  }

  /** Undefined if this cluster has no such object. */
  get<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    key: string,
    options: ReadOptions = {},
  ): Promise<T | undefined> {
    return this.#informers.get(type, this.name, key, options) as Promise<T | undefined>;
  }

  list<T extends KubeObject = Unstructured>(type: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    return this.#informers.list(type, this.name, options) as Promise<T[]>;
  }

  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: ListOptions = {},
  ): Promise<T[]> {
    const declared = this.#informers.indexes.of(type, options).get(index);
    return (await this.#informers.byIndex(type, this.name, declared, value, options)) as T[];
  }

  /** The same as the cache's `addIndex()`. */
  addIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    name: string,
    valuesOf: IndexFunction<T>,
    form?: Form,
  ): void {
    this.#informers.indexes.of(type, form).add(name, valuesOf);
  }

  feed<T extends KubeObject = Unstructured>(type: Kind<T>, form: Form = {}): CacheFeed<T> {
    const shared = this.#informers.part(type, this.name, form);
    return {
      description: `${shared.description} in cluster ${this.name}`,
      get status() {
        return shared.status;
      },
      subscribe: (subscriber, options) => this.subscribe(type, subscriber, { ...form, ...options }),
      writesShown: (writes) => shared.writesShown(writes),
    };
  }

  /** The subscriber first gets this cluster's cached objects, then its changes. Other clusters' cost it nothing. */
  subscribe<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    subscriber: Subscriber<InformerEvent<T>>,
    options: ViewSubscribeOptions = {},
  ): Subscription {
    const { signal, resyncMs } = options;
    const ofCluster = withPlainKeys(this.name, subscriber as Subscriber<InformerEvent<KubeObject>>);
    const shared = this.#informers.part(type, this.name, options);
    return shared.subscribe(ofCluster, { index: BY_CLUSTER, value: this.name, signal, resyncMs });
  }
}
