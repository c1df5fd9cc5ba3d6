import type { Query } from "@kubeloom/indexer";
import type { CacheFeed, InformerEvent, InformerStatus, ReadyOptions, Subscriber, Subscription } from "./feed.ts";

export type SubscribeOptions<I extends string> = {
  readonly signal?: AbortSignal | undefined;
  /** Replays the cache as updates this often, with no request. */
  readonly resyncMs?: number | undefined;
} & (
  | { readonly key?: string | undefined; readonly index?: undefined; readonly value?: undefined }
  /** An object that comes under this index value is an add, and one that leaves it a delete. */
  | { readonly index: I; readonly value: string; readonly key?: undefined }
);

/** The reading side of an informer. Its reads throw NOT_SYNCED before the first sync. */
export interface Cache<T, I extends string = never> extends CacheFeed<T>, AsyncIterable<InformerEvent<T>> {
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
