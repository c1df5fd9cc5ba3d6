import type { Query } from "@kubeloom/indexer";

interface EventBase<T> {
  /** Where the event has a `cluster`, its key starts with that cluster, as `joinClusterKey` writes it. */
  readonly key: string;
  readonly object: T;
  readonly cluster?: string;
}

export interface AddEvent<T> extends EventBase<T> {
  readonly type: "add";
  readonly previous?: undefined;
  /** Marks what was there when the subscriber came, or in the first snapshot. */
  readonly initial?: boolean;
}

export interface UpdateEvent<T> extends EventBase<T> {
  readonly type: "update";
  /** What this subscriber saw last. In a resync it is `object` itself. */
  readonly previous: T;
  readonly initial?: undefined;
}

/** `object` is the last state known, which after a gap may not be the very last. */
export interface DeleteEvent<T> extends EventBase<T> {
  readonly type: "delete";
  readonly previous?: undefined;
  readonly initial?: undefined;
}

export type InformerEvent<T> = AddEvent<T> | UpdateEvent<T> | DeleteEvent<T>;

/**
 * Calls to one subscriber never overlap. If it returns a promise, the events that come meanwhile are merged to one for
 * each key.
 */
export type Subscriber<Event> = (event: Event) => unknown;

export interface InformerStatus {
  /**
   * - `idle`: it has no source.
   * - `syncing`: the current source has not yet given a whole snapshot.
   * - `live`: it is following changes.
   * - `stale`: it has fallen behind, and is recovering.
   * - `stopped`: for good.
   */
  readonly state: "idle" | "syncing" | "live" | "stale" | "stopped";
  /** The latest failure, while syncing or stale. */
  readonly error?: Error | undefined;
  /** When this state began. */
  readonly since: Date;
  /** Set while the source cannot watch. The cache is then as current as its last list. */
  readonly polling?: Polling | undefined;
}

export interface Polling {
  /** The time between lists. */
  readonly intervalMs: number;
  readonly reason: string;
}

export interface ReadyOptions {
  /** On abort, the promise rejects with NOT_SYNCED, or NOT_MET if the cache has synced. The latest failure is the cause. */
  readonly signal?: AbortSignal | undefined;
  /** Reject with the failure as soon as there is one, instead of waiting for recovery. */
  readonly failFast?: boolean | undefined;
}

export type SubscribeOptions<I extends string> = {
  readonly signal?: AbortSignal | undefined;
  /** Replays the cache as updates this often, with no request. */
  readonly resyncMs?: number | undefined;
} & (
  | { readonly key?: string | undefined; readonly index?: undefined; readonly value?: undefined }
  /** An object that comes under this index value is an add, and one that leaves it a delete. */
  | { readonly index: I; readonly value: string; readonly key?: undefined }
);

export interface Subscription extends Disposable {
  /** The cache has synced, and this subscriber has handled all its initial events. */
  ready(options?: ReadyOptions): Promise<void>;
  /** The cache has synced, and this subscriber has handled the events that waited for it at the call. */
  caughtUp(options?: ReadyOptions): Promise<void>;
  /** Events that wait for this subscriber. */
  readonly backlog: number;
  unsubscribe(): void;
  /** Calls `listener` when the subscription ends for any reason, or now if it has. */
  onClose(listener: () => void): void;
}

/** The reading side of an informer. Its reads throw NOT_SYNCED before the first sync. */
export interface Cache<T, I extends string = never> extends AsyncIterable<InformerEvent<T>> {
  /** Never set: it only carries the type. */
  readonly "~object"?: T;
  readonly description: string;
  readonly status: InformerStatus;
  /** Whether the current source's first snapshot is in. It stays true while stale, so it is no sign of health. */
  readonly synced: boolean;
  readonly size: number;
  /** Resolves once the current source's first snapshot is in, and synchronous subscribers have heard of it. */
  ready(options?: ReadyOptions): Promise<void>;
  get(key: string): T | undefined;
  list(query?: Query): T[];
  byIndex(name: I, value: string): T[];
  keysByIndex(name: I, value: string): string[];
  indexValues(name: I): string[];
  /** The subscriber first gets what is cached, then every change, with no gap or overlap. */
  subscribe(subscriber: Subscriber<InformerEvent<T>>, options?: SubscribeOptions<I>): Subscription;
  /** The same, for `for await`. The loop ends when the signal aborts or the informer stops. */
  events(options?: SubscribeOptions<I>): AsyncIterableIterator<InformerEvent<T>>;
  /** Hears of each change of `status`. Returns the way to stop. */
  onStatus(listener: (status: InformerStatus) => void): () => void;
}
