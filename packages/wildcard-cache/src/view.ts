import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import { joinClusterKey } from "@kubeloom/indexer";
import type { InformerEvent, ReadOptions, Subscriber, Subscription } from "@kubeloom/informer";
import type { ClusterView } from "@kubeloom/multicluster";
import type { Informers } from "./informers.ts";
import { BY_CLUSTER, checkClusterName } from "./keys.ts";
import type { ListOptions, ViewSubscribeOptions } from "./options.ts";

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
    return (this.#client ??= this.#informers.endpoint.clientOf(this.name));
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

  /** This cluster's objects under a value of an index from `cache.addIndex()`. */
  byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: ListOptions = {},
  ): Promise<T[]> {
    return this.#informers.byIndex(type, this.name, index, value, options) as Promise<T[]>;
  }

  /** The subscriber first gets this cluster's cached objects, then its changes. Other clusters' cost it nothing. */
  subscribe<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    subscriber: Subscriber<InformerEvent<T>>,
    options: ViewSubscribeOptions = {},
  ): Subscription {
    const prefixLength = joinClusterKey(this.name, "").length;
    return this.#informers
      .lease(type, this.name, options)
      .subscribe((event) => subscriber({ ...event, key: event.key.slice(prefixLength) } as InformerEvent<T>), {
        index: BY_CLUSTER,
        value: this.name,
        signal: options.signal,
        resyncMs: options.resyncMs,
      });
  }
}
