import { KubeError, type CallOptions, type KubeObject, type Write } from "@kubeloom/client";
import { withAnySignal } from "@kubeloom/client/internal";
import type { IndexFunction, Query } from "@kubeloom/indexer";
import type {
  Cache,
  InformerEvent,
  InformerStatus,
  ReadyOptions,
  SubscribeOptions,
  Subscriber,
  Subscription,
} from "../cache.ts";
import { iterate } from "../event-iterator.ts";
import type { Informer } from "../informer.ts";
import type { SharedInformer } from "./shared-informer.ts";

/** One user's hold on a shared informer. Its indexes, subscriptions and listeners are its own, and end with it. */
export class InformerLease<T extends KubeObject, I extends string = never> implements Cache<T, I>, Disposable {
  declare readonly "~object"?: T;
  readonly #shared: SharedInformer;
  readonly #indexes = new Map<string, { readonly name: string; readonly valuesOf: IndexFunction<T> }>();
  readonly #cleanups = new Set<() => void>();
  readonly #onRelease: () => void;
  #releasedAt: Date | undefined;

  /** @internal Use `pool.lease()`. */
  constructor(shared: SharedInformer, onRelease: () => void) {
    this.#shared = shared;
    this.#onRelease = onRelease;
  }

  get #informer(): Informer<T, string> {
    this.#throwIfReleased();
    return this.#shared.informer as unknown as Informer<T, string>;
  }

  get description(): string {
    return this.#shared.informer.description;
  }

  get status(): InformerStatus {
    return this.#releasedAt ? { state: "stopped", since: this.#releasedAt } : this.#informer.status;
  }

  get synced(): boolean {
    return !this.#releasedAt && this.#informer.synced;
  }

  get size(): number {
    return this.#informer.size;
  }

  #throwIfReleased(): void {
    if (this.#releasedAt) throw new KubeError("CLOSED", `The lease on ${this.description} has been released.`);
  }

  /** A wait that also ends at the release. */
  async #wait(signal: AbortSignal | undefined, wait: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const released = new AbortController();
    const forget = this.whenReleased(() => released.abort());
    try {
      this.#throwIfReleased();
      await withAnySignal([signal, released.signal], wait);
    } finally {
      forget();
      this.#throwIfReleased();
    }
  }

  ready(options: ReadyOptions = {}): Promise<void> {
    return this.#wait(options.signal, (signal) => this.#informer.ready({ ...options, signal }));
  }

  /**
   * Resolves when a read is sure to be sound: the cache has synced, and shows all that its client has written so far.
   * If the informer is failing and cannot get there, it rejects with that failure.
   */
  async current(options: CallOptions = {}): Promise<void> {
    if (this.synced && !this.#shared.writes.shown()) return;
    await this.#wait(options.signal, (signal) => this.#shared.current(undefined, signal));
  }

  /** As `pool.writesShown()`, for this informer. */
  writesShown(writes?: readonly Write[]): Promise<unknown> | undefined {
    return this.#shared.writesShown(writes);
  }

  get(key: string): T | undefined {
    return this.#informer.get(key);
  }

  list(query?: Query): T[] {
    return this.#informer.list(query);
  }

  byIndex(name: I, value: string): T[] {
    return this.#informer.byIndex(this.#indexName(name), value);
  }

  keysByIndex(name: I, value: string): string[] {
    return this.#informer.keysByIndex(this.#indexName(name), value);
  }

  indexValues(name: I): string[] {
    return this.#informer.indexValues(this.#indexName(name));
  }

  addIndex<N extends string>(name: N, valuesOf: IndexFunction<T>): InformerLease<T, I | N> {
    this.#throwIfReleased();
    if (this.#indexes.has(name)) throw new Error(`There is an index called "${name}" already.`);
    this.#indexes.set(name, { name: this.#shared.acquireIndex(name, valuesOf), valuesOf });
    return this as InformerLease<T, I | N>;
  }

  #indexName(name: string): string {
    const index = this.#indexes.get(name);
    if (!index)
      throw new Error(`This lease has no index called "${name}". Declare it under \`indexes\`, or call addIndex().`);
    return index.name;
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, options: SubscribeOptions<I> = {}): Subscription {
    const named = options.index === undefined ? options : { ...options, index: this.#indexName(options.index) };
    const subscription = this.#informer.subscribe(subscriber, named as SubscribeOptions<string>);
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
    const stop = this.#informer.onStatus((status) => listener(status));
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

  /** The informer stops when its last lease is released. It is safe to call this again. */
  release(): void {
    if (this.#releasedAt) return;
    this.#releasedAt = new Date();
    for (const cleanup of this.#cleanups) cleanup();
    for (const { valuesOf } of this.#indexes.values()) this.#shared.releaseIndex(valuesOf);
    this.#onRelease();
  }

  [Symbol.dispose](): void {
    this.release();
  }
}
