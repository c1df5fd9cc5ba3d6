import type { CallOptions, Write } from "@kubeloom/client";

interface EventBase<T> {
  /** Where the event has a `cluster`, its key starts with that cluster, as `joinClusterKey` writes it. */
  readonly key: string;
  readonly object: T;
  readonly cluster?: string;
  /** On a delete: the object may still exist. Its cluster or namespace has left the set, or is no longer watched. */
  readonly left?: true;
}

export interface AddEvent<T> extends EventBase<T> {
  readonly type: "add";
  readonly previous?: undefined;
  /** Marks what was there when the subscriber came, or in a cache's first snapshot. */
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

export interface Subscription extends Disposable {
  /** The feed has synced, and this subscriber has handled all its initial events. */
  ready(options?: ReadyOptions): Promise<void>;
  /** This subscriber has handled the events that waited for it at the call. */
  caughtUp(options?: ReadyOptions): Promise<void>;
  /** Events that wait for this subscriber. */
  readonly backlog: number;
  unsubscribe(): void;
  /** Calls `listener` when the subscription ends for any reason, or now if it has. */
  onClose(listener: () => void): void;
}

/** Objects and their changes, wherever they come from. A controller takes any feed. This is the least that one has. */
export interface Feed<T> {
  /** Never set: it only carries the type. */
  readonly "~object"?: T;
  /** For messages, such as "v1 Pod in all clusters". */
  readonly description: string;
  /** `/readyz` follows it. */
  readonly status?: InformerStatus;
  /** The subscriber first gets what is there, then every change, with no gap or overlap. */
  subscribe(subscriber: Subscriber<InformerEvent<T>>): Pick<Subscription, "ready" | "unsubscribe">;
  /** Resolves when the cache that holds `key` shows these writes. Undefined if it does already. It never rejects. */
  writesShown?(writes: readonly Write[] | undefined, key: string): Promise<unknown> | undefined;
  /** Whether the key lies in a cluster or namespace that is not in the feed's set. A controller drops such a key. */
  excludes?(key: string): boolean;
}

/** A feed as kubeloom's own caches give it. */
export interface CacheFeed<T, Event = InformerEvent<T>> extends Omit<Feed<T>, "subscribe"> {
  readonly status: InformerStatus;
  subscribe(subscriber: Subscriber<Event>, options?: CallOptions): Subscription;
}
