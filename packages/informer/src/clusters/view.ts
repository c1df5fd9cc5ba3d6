import {
  KubeError,
  type Client,
  type Kind,
  type KubeObject,
  type ResourceName,
  type Unstructured,
} from "@kubeloom/client";
import { joinClusterKey, type IndexFunction } from "@kubeloom/indexer";
import type { CacheFeed, InformerEvent, Subscriber } from "../feed.ts";
import type { KindIndexes } from "../indexes.ts";
import type { Form, ListOptions, Reader, ReadOptions } from "../reader.ts";
import type { Home } from "./home.ts";
import type { ClusterView } from "./provider.ts";

/** What a view needs of its provider. */
export interface ViewHost {
  readonly indexes: KindIndexes;
  readonly addIndex: Reader["addIndex"];
  /** Undefined if the cluster is no member now. */
  homeOf(cluster: string): Home | undefined;
  /** Waits until the members are known. Rejects if this is not one of them, or if they cannot be known. */
  findHome(cluster: string, signal: AbortSignal | undefined): Promise<Home>;
  /** A read has named this kind. */
  demand(type: ResourceName): void;
  feedOf(type: ResourceName, cluster: string): CacheFeed<KubeObject>;
}

/** Adapts a subscriber of one cluster's plain keys to events whose keys start with that cluster. */
export function withPlainKeys<T>(
  cluster: string,
  subscriber: Subscriber<InformerEvent<T>>,
): Subscriber<InformerEvent<T>> {
  const prefixLength = joinClusterKey(cluster, "").length;
  return (event) => {
    const { cluster: _, key, ...rest } = event;
    return subscriber({ ...rest, key: key.slice(prefixLength) });
  };
}

/** The reader of one cluster, wherever that is cached at the time. It holds nothing, and needs no disposal. */
export class MemberView implements ClusterView {
  readonly name: string;
  readonly #host: ViewHost;

  constructor(name: string, host: ViewHost) {
    this.name = name;
    this.#host = host;
  }

  /** Throws CLOSED while the cluster is no member. */
  get client(): Client {
    const home = this.#host.homeOf(this.name);
    if (!home) throw new KubeError("CLOSED", `Cluster "${this.name}" is not a member, so it has no client.`);
    return home.clientOf(this.name);
  }

  /** What comes from a home that the cluster has left meanwhile is no answer, and the read starts over. */
  async #read<R>(type: ResourceName, { signal }: ReadOptions, read: (home: Home) => Promise<unknown>): Promise<R> {
    const host = this.#host;
    host.demand(type);
    for (;;) {
      const home = host.homeOf(this.name) ?? (await host.findHome(this.name, signal));
      try {
        const result = await read(home);
        if (host.homeOf(this.name) === home) return result as R;
      } catch (error) {
        if (host.homeOf(this.name) === home) throw error;
      }
    }
  }

  get<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    key: string,
    options: ReadOptions = {},
  ): Promise<T | undefined> {
    return this.#read(type, options, (home) => home.get(type, this.name, key, options));
  }

  list<T extends KubeObject = Unstructured>(type: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    return this.#read(type, options, (home) => home.list(type, this.name, options));
  }

  byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: ListOptions = {},
  ): Promise<T[]> {
    return this.#read(type, options, (home) =>
      home.byIndex(type, this.name, this.#host.indexes.of(type, options).get(index), value, options),
    );
  }

  /** The index is there for every cluster of the provider. */
  addIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    name: string,
    valuesOf: IndexFunction<T>,
    form?: Form,
  ): void {
    this.#host.addIndex(type, name, valuesOf, form);
  }

  feed<T extends KubeObject = Unstructured>(type: Kind<T>): CacheFeed<T> {
    return this.#host.feedOf(type, this.name) as CacheFeed<T>;
  }
}
