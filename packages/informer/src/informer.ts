import type { ErrorHandler, KubeObject } from "@kubeloom/client";
import { onAbort, stopOnAbort } from "@kubeloom/client/internal";
import type { IndexFunction, Query } from "@kubeloom/indexer";
import { Audience, type Visitor } from "./audience.ts";
import type { Cache, SubscribeOptions } from "./cache.ts";
import { iterate } from "./event-iterator.ts";
import type { InformerEvent, InformerStatus, Polling, ReadyOptions, Subscriber, Subscription } from "./feed.ts";
import { guarded, NamedIndexes } from "./indexes.ts";
import { pump } from "./pump.ts";
import type { Tap } from "./router.ts";
import { checkQueryFits } from "./select/selected.ts";
import type { Change, Source } from "./source.ts";
import { StatusBoard } from "./status.ts";
import { Store, type StoreOptions } from "./store.ts";

export interface InformerOptions<In, T, I extends string> extends StoreOptions<In, T> {
  readonly indexes?: Readonly<Record<I, IndexFunction<NoInfer<T>>>> | undefined;
  /** The default `resyncMs` of subscriptions. There is no resync unless it is set. */
  readonly resyncMs?: number | undefined;
  /** Hears of every failure, of the source and of your callbacks. The default writes each new one to stderr. */
  readonly onError?: ErrorHandler | undefined;
  /** Stops the informer. */
  readonly signal?: AbortSignal | undefined;
}

export interface UntilOptions extends ReadyOptions {
  /** What is awaited, for the error after an abort. It completes "Gave up waiting for …". */
  readonly description?: string | undefined;
}

/** Keeps an indexed store equal to a source, and tells subscribers. `In` is the source's type, before any transform. */
export class Informer<T extends KubeObject, I extends string = never, In extends KubeObject = T>
  implements Cache<T, I>, AsyncDisposable
{
  declare readonly "~object"?: T;
  /** The version that the store has reached, where the source has versions. */
  resourceVersion: string | undefined;

  readonly #store: Store<In, T>;
  readonly #board: StatusBoard;
  readonly #audience: Audience<T>;
  readonly #indexes = new NamedIndexes(() => `The informer of ${this.#description}`);
  readonly #resyncMs: number | undefined;
  readonly #unlisten: (() => void) | undefined;
  #description = "an informer with no source";
  #run: AbortController | undefined;
  #ended: Promise<void> = Promise.resolve();
  #synced = false;
  /** Whether subscribers have heard of the current source's first snapshot. */
  #announced = false;
  /** The source's latest failure, until it is current again. */
  #failure: Error | undefined;
  #polling: Polling | undefined;

  /** Starts at once, if there is a source. */
  constructor(source?: Source<In>, options: InformerOptions<In, T, I> = {}) {
    this.#board = new StatusBoard(() => this.#description, options.onError);
    this.#audience = new Audience(this.#board);
    this.#store = new Store(options, this.#audience.router);
    this.#resyncMs = options.resyncMs;
    for (const [name, valuesOf] of Object.entries<IndexFunction<T>>(options.indexes ?? {}))
      this.addIndex(name, valuesOf);
    this.setSource(source);
    this.#unlisten = onAbort(options.signal, () => void this.stop());
  }

  get description(): string {
    return this.#description;
  }

  get status(): InformerStatus {
    return this.#board.status;
  }

  get synced(): boolean {
    return this.#synced;
  }

  onStatus(listener: (status: InformerStatus) => void): () => void {
    return this.#board.listen(listener);
  }

  /** Whether there has ever been a whole snapshot, and so is something to read. */
  get readable(): boolean {
    return this.#store.readable;
  }

  ready(options?: ReadyOptions): Promise<void> {
    const announced = (): boolean => {
      this.#announced ||= !this.#audience.delivering;
      return this.#announced;
    };
    return this.#audience.until("subscribers to hear of the first snapshot", announced, options);
  }

  /** Like `ready()`, but also waits for a condition, which is checked after each batch of changes. */
  until(condition: () => boolean, options?: UntilOptions): Promise<void> {
    const what = options?.description ?? "the condition of until(), which was not met";
    return this.#audience.until(what, condition, options);
  }

  get #indexer(): Store<In, T>["indexer"] {
    if (!this.#store.readable) throw this.#board.notSynced();
    return this.#store.indexer;
  }

  get size(): number {
    return this.#indexer.size;
  }

  get(key: string): T | undefined {
    return this.#indexer.get(key);
  }

  list(query?: Query): T[] {
    const indexer = this.#indexer;
    if (query?.labelSelector || query?.fieldSelector) {
      const [first] = indexer.entries();
      checkQueryFits(first?.[1], query);
    }
    return indexer.list(query);
  }

  byIndex(name: I, value: string): T[] {
    return this.#indexer.byIndex(name, value);
  }

  keysByIndex(name: I, value: string): string[] {
    return this.#indexer.keysByIndex(name, value);
  }

  indexValues(name: I): string[] {
    return this.#indexer.indexValues(name);
  }

  /** Adds an index, also while running. An object that its function throws on is reported and left out of it. */
  addIndex<N extends string>(name: N, valuesOf: IndexFunction<T>): Informer<T, I | N, In> {
    const index = this.#indexes.add(name, valuesOf);
    if (index)
      this.#store.indexer.addIndex(
        name,
        guarded(index, (error) => this.#board.report(error)),
      );
    return this as Informer<T, I | N, In>;
  }

  removeIndex(name: I): void {
    const { indexer } = this.#store;
    if (this.#audience.router.uses(indexer.indexFunction(name)))
      throw new Error(`Index "${name}" has subscribers. End them first.`);
    indexer.removeIndex(name);
    this.#indexes.delete(name);
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, options: SubscribeOptions<I> = {}): Subscription {
    const { key, index, value, signal, resyncMs = this.#resyncMs } = options;
    const valuesOf = index === undefined ? undefined : this.#store.indexer.indexFunction(index);
    const forEach = (visit: Visitor<T>): void => this.forEach(options, visit);
    return this.#audience.subscribe(subscriber, { route: { key, valuesOf, value }, forEach, resyncMs, signal });
  }

  /** @internal Goes through all objects, or those under one key or index value. Before the first sync there are none. */
  forEach({ key, index, value = "" }: SubscribeOptions<I>, visit: Visitor<T>): void {
    const { indexer, readable } = this.#store;
    if (!readable) return;
    let keys: Iterable<string> = key === undefined ? indexer.keys() : [key];
    if (index !== undefined) keys = indexer.keysByIndex(index, value);
    for (const each of keys) {
      const object = indexer.get(each);
      if (object) visit(each, object);
    }
  }

  /** @internal Why an object is not in the store although it exists, for the first such key that `isWanted` takes. */
  whyMissing(isWanted: (key: string) => boolean): Error | undefined {
    const { rejected, indexer } = this.#store;
    for (const [key, error] of rejected) if (!indexer.get(key) && isWanted(key)) return error;
    return undefined;
  }

  /** @internal For merges. Returns the way to stop. */
  tap(tap: Tap<T>): () => void {
    return this.#audience.router.tap(tap);
  }

  events(options?: SubscribeOptions<I>): AsyncIterableIterator<InformerEvent<T>> {
    return iterate((subscriber) => this.subscribe(subscriber, options));
  }

  [Symbol.asyncIterator](): AsyncIterator<InformerEvent<T>> {
    return this.events();
  }

  /**
   * Follows another source, or none. Store, indexes and subscribers stay, and they hear only of real differences.
   * Until the new snapshot is in, reads give the old content and `ready()` waits.
   */
  setSource(source: Source<In> | undefined): void {
    if (this.status.state === "stopped") throw this.#board.stopped();
    this.#leaveSource();
    if (source) {
      this.#run = new AbortController();
      const { signal } = this.#run;
      this.#description = source.description;
      this.#ended = pump(source, { signal, cache: this.#store }, (batch) => this.#apply(batch, signal));
      stopOnAbort(source.closed, signal, () => this.stop());
    }
    this.#board.set(source ? "syncing" : "idle");
  }

  #leaveSource(): void {
    this.#run?.abort();
    this.#store.abandon();
    this.#synced = false;
    this.#announced = false;
    this.#failure = undefined;
    this.#polling = undefined;
    this.resourceVersion = undefined;
    this.#audience.progressed({ synced: false, failure: undefined });
  }

  #apply(batch: readonly Change<In>[], signal: AbortSignal): Promise<void> | undefined {
    const store = this.#store;
    for (const change of batch) {
      // A transform or an index function may have stopped us.
      if (signal.aborted) return undefined;
      switch (change.type) {
        case "put":
        case "remove":
          if (change.type === "put") store.put(change.object, change.frozen === true);
          else store.remove(change.object, change.frozen === true);
          if (!store.inSnapshot) this.resourceVersion = change.object.metadata?.resourceVersion;
          break;
        case "begin":
          store.begin();
          break;
        case "complete":
          store.complete();
          this.resourceVersion = change.resourceVersion;
          this.#synced = true;
          this.#failure = undefined;
          break;
        case "interrupted":
          store.abandon();
          this.#failure = change.error;
          break;
        case "resumed":
          this.#failure = undefined;
          this.#polling = undefined;
          break;
        case "polling":
          this.#polling = Object.freeze({ intervalMs: change.intervalMs, reason: change.reason });
      }
    }
    if (signal.aborted) return undefined;
    const error = this.#failure ?? store.rejected.values().next().value;
    const syncedState = error ? "stale" : "live";
    this.#board.set(this.#synced ? syncedState : "syncing", error, this.#polling);
    this.#audience.progressed({ synced: this.#synced, failure: this.#failure });
    return this.#audience.delivering;
  }

  /** No callback starts after this call. It does not wait for subscribers, so one of them may await it. */
  stop(): Promise<void> {
    this.#leaveSource();
    this.#unlisten?.();
    this.#audience.stop();
    return this.#ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
