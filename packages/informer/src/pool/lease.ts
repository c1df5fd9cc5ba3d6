import { KubeError, type CallOptions, type KubeObject, type Write } from "@kubeloom/client";
import { withAnySignal } from "@kubeloom/client/internal";
import type { IndexFunction, Query } from "@kubeloom/indexer";
import type { Cache, SubscribeOptions } from "../cache.ts";
import { iterate } from "../event-iterator.ts";
import type { InformerEvent, InformerStatus, ReadyOptions, Subscriber, Subscription } from "../feed.ts";
import { NamedIndexes } from "../indexes.ts";
import type { Leasable } from "./leasable.ts";

/** One user's hold on a pool's cache. Its indexes, subscriptions and listeners are its own, and end with it. */
export class InformerLease<T extends KubeObject, I extends string = never> implements Cache<T, I>, Disposable {
  declare readonly "~object"?: T;
  readonly #leased: Leasable;
  readonly #indexes = new NamedIndexes(() => `The lease on ${this.description}`);
  readonly #cleanups = new Set<() => void>();
  readonly #onRelease: () => void;
  #releasedAt: Date | undefined;

  /** @internal Use `pool.lease()`. */
  constructor(leased: Leasable, onRelease: () => void) {
    this.#leased = leased;
    this.#onRelease = onRelease;
  }

  /** Throws after the release. */
  get #cache(): Leasable {
    if (this.#releasedAt) throw this.#released();
    return this.#leased;
  }

  #released(): KubeError {
    return new KubeError("CLOSED", `The lease on ${this.description} has been released.`);
  }

  get description(): string {
    return this.#leased.description;
  }

  get status(): InformerStatus {
    return this.#releasedAt ? { state: "stopped", since: this.#releasedAt } : this.#leased.status;
  }

  get synced(): boolean {
    return !this.#releasedAt && this.#leased.synced;
  }

  get size(): number {
    return this.#cache.size;
  }

  /** A wait that also ends at the release. */
  async #wait(signal: AbortSignal | undefined, wait: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const released = new AbortController();
    const forget = this.whenReleased(() => released.abort());
    try {
      await withAnySignal([signal, released.signal], wait);
    } catch (error) {
      throw this.#releasedAt ? this.#released() : error;
    } finally {
      forget();
    }
  }

  ready(options: ReadyOptions = {}): Promise<void> {
    return this.#wait(options.signal, (signal) => this.#cache.ready({ ...options, signal }));
  }

  /**
   * Resolves when a read is sure to be sound: the cache has synced, and shows all that its client has written so far.
   * If the informer is failing and cannot get there, it rejects with that failure.
   */
  async current(options: CallOptions = {}): Promise<void> {
    if (this.status.state === "live" && !this.writesShown()) return;
    await this.#wait(options.signal, (signal) => this.#cache.current({}, signal));
  }

  /** As `pool.writesShown()`, for this cache. */
  writesShown(writes?: readonly Write[]): Promise<unknown> | undefined {
    return this.#leased.writesShown(writes);
  }

  /** Whether the key lies in a namespace that is not among the pool's `namespaces`. */
  excludes(key: string): boolean {
    return this.#leased.excludes(key);
  }

  get(key: string): T | undefined {
    return this.#cache.get(key) as T | undefined;
  }

  list(query: Query = {}): T[] {
    return this.#cache.list(query) as T[];
  }

  byIndex(name: I, value: string): T[] {
    return this.#cache.byIndex(this.#indexes.get(name), value) as T[];
  }

  keysByIndex(name: I, value: string): string[] {
    return this.#cache.keysByIndex(this.#indexes.get(name), value);
  }

  indexValues(name: I): string[] {
    return this.#cache.indexValues(this.#indexes.get(name));
  }

  addIndex<N extends string>(name: N, valuesOf: IndexFunction<T>): InformerLease<T, I | N> {
    const cache = this.#cache;
    const index = this.#indexes.add(name, valuesOf);
    if (index) cache.holdIndex(index);
    return this as InformerLease<T, I | N>;
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, options: SubscribeOptions<I> = {}): Subscription {
    const index = options.index === undefined ? undefined : this.#indexes.get(options.index);
    const subscription = this.#cache.subscribe(subscriber as Subscriber<InformerEvent<KubeObject>>, {
      ...options,
      index,
    });
    subscription.onClose(this.whenReleased(() => subscription.unsubscribe()));
    return subscription;
  }

  events(options?: SubscribeOptions<I>): AsyncIterableIterator<InformerEvent<T>> {
    return iterate((subscriber) => this.subscribe(subscriber, options));
  }

  [Symbol.asyncIterator](): AsyncIterator<InformerEvent<T>> {
    return this.events();
  }

  onStatus(listener: (status: InformerStatus) => void): () => void {
    const stop = this.#cache.onStatus((status) => listener(status));
    const forget = this.whenReleased(stop);
    return () => {
      stop();
      forget();
    };
  }

  /** Calls `cleanup` at the release. Returns the way to cancel that. */
  whenReleased(cleanup: () => void): () => void {
    this.#cleanups.add(cleanup);
    return () => void this.#cleanups.delete(cleanup);
  }

  /** An informer stops when its last lease is released. It is safe to call this again. */
  release(): void {
    if (this.#releasedAt) return;
    this.#releasedAt = new Date();
    for (const cleanup of this.#cleanups) cleanup();
    for (const index of this.#indexes.all()) this.#leased.letGoOfIndex(index);
    this.#onRelease();
  }

  [Symbol.dispose](): void {
    this.release();
  }
}
