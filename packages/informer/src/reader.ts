import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import type { IndexFunction, Query } from "@kubeloom/indexer";
import type { CacheFeed } from "./feed.ts";

/** Whole objects and their metadata alone are cached apart. */
export interface Form {
  readonly metadataOnly?: boolean | undefined;
}

export interface ReadOptions extends Form {
  readonly signal?: AbortSignal | undefined;
}

export type ListOptions = Query & ReadOptions;

/**
 * One cluster, as a reconciler needs it: a pool, a member of a fleet, or a kcp workspace. Keys are `namespace/name`.
 *
 * A read waits for the sync and for the writes of `client`, or rejects with the cause. It never takes what it cannot see
 * for absent: in a cluster or namespace that has left its set, it rejects with NOT_MEMBER.
 */
export interface Reader {
  /** For writes. Its own reads go to the server. */
  readonly client: Client;
  /** Undefined if there is no such object. */
  get<T extends KubeObject = Unstructured>(type: Kind<T>, key: string, options?: ReadOptions): Promise<T | undefined>;
  /** A cluster-scoped kind ignores the query's namespace. */
  list<T extends KubeObject = Unstructured>(type: Kind<T>, options?: ListOptions): Promise<T[]>;
  /** The objects under one value of an index, narrowed by a query if one is given. */
  byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options?: ListOptions,
  ): Promise<T[]>;
  /** Declares an index, at any time. The same function again does nothing; another under the same name is an error. */
  addIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    name: string,
    valuesOf: IndexFunction<T>,
    form?: Form,
  ): void;
  feed<T extends KubeObject = Unstructured>(type: Kind<T>): CacheFeed<T>;
}
