import type { ErrorHandler, KubeObject } from "@kubeloom/client";
import { onAbort, stopOnAbort, timerMs } from "@kubeloom/client/internal";
import type { IndexFunction, Query } from "@kubeloom/indexer";
import type {
  Cache,
  InformerEvent,
  InformerStatus,
  Polling,
  ReadyOptions,
  SubscribeOptions,
  Subscriber,
  Subscription,
} from "./cache.ts";
import { Dispatcher } from "./dispatcher.ts";
import { iterate } from "./event-iterator.ts";
import { pump } from "./pump.ts";
import { Router } from "./router.ts";
import type { Change, Source } from "./source.ts";
import { StatusBoard } from "./status.ts";
import { Store, type StoreOptions } from "./store.ts";
import { ActiveSubscription, type SubscriptionHost } from "./subscription.ts";
import { Waiters } from "./waiters.ts";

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

  readonly #router = new Router<T>();
  readonly #store: Store<In, T>;
  readonly #board: StatusBoard;
  readonly #waiters = new Waiters();
  readonly #dispatcher = new Dispatcher(() => this.#waiters.notify());
  readonly #subscriptions = new Set<ActiveSubscription<T>>();
  readonly #host: SubscriptionHost<T>;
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
    this.#store = new Store(options, this.#router);
    this.#board = new StatusBoard(() => this.#description, options.onError);
    this.#resyncMs = options.resyncMs;
    this.#host = {
      wake: (subscription) => this.#dispatcher.wake(subscription),
      failed: (cause, { type, key }) =>
        this.#board.report(new Error(`A subscriber threw on the ${type} of "${key}".`, { cause })),
      wait: (waiters, what, condition, readyOptions) => this.#wait(waiters, what, condition, readyOptions),
    };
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

  ready(options?: ReadyOptions): Promise<void> {
    const announced = (): boolean => {
      this.#announced ||= this.#synced && !this.#dispatcher.busy;
      return this.#announced;
    };
    return this.#wait(this.#waiters, "subscribers to hear of the first snapshot", announced, options);
  }

  /** Like `ready()`, but also waits for a condition, which is checked after each batch of changes. */
  until(condition: () => boolean, options?: UntilOptions): Promise<void> {
    const what = options?.description ?? "the condition of until(), which was not met";
    return this.#wait(this.#waiters, what, () => this.#synced && condition(), options);
  }

  /** Waits for the sync and the condition. That is also asked before the sync, so that it can throw. */
  #wait(waiters: Waiters, what: string, condition: () => boolean, options: ReadyOptions = {}): Promise<void> {
    const { signal, failFast } = options;
    const met = (): boolean => {
      if (this.status.state === "stopped") throw this.#board.stopped();
      if (condition() && this.#synced) return true;
      if (failFast && this.#failure) throw this.#failure;
      return false;
    };
    const gaveUp = (): Error => (this.#synced ? this.#board.notMet(what, signal) : this.#board.notSynced(signal));
    return waiters.until(met, signal, gaveUp);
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
    return this.#indexer.list(query);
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
    this.#store.indexer.addIndex(name, (object) => {
      try {
        const values = valuesOf(object);
        if (Array.isArray(values)) return values as readonly string[];
        throw new TypeError("An index function must return an array.");
      } catch (cause) {
        this.#board.report(
          new Error(`The function of index "${name}" failed on "${object.metadata?.name}".`, { cause }),
        );
        return [];
      }
    });
    return this as Informer<T, I | N, In>;
  }

  removeIndex(name: I): void {
    const { indexer } = this.#store;
    if (this.#router.uses(indexer.indexFunction(name)))
      throw new Error(`Index "${name}" has subscribers. End them first.`);
    indexer.removeIndex(name);
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, options: SubscribeOptions<I> = {}): Subscription {
    if (this.status.state === "stopped") throw this.#board.stopped();
    if (typeof subscriber !== "function") throw new TypeError("subscribe() takes a function, which gets every event.");
    const { key, index, value = "", signal, resyncMs = this.#resyncMs } = options;
    const { indexer } = this.#store;
    const subscription = new ActiveSubscription(subscriber, this.#host);
    if (index !== undefined) this.#router.addForValue(subscription, indexer.indexFunction(index), value);
    else if (key !== undefined) this.#router.addForKey(subscription, key);
    else this.#router.addForAll(subscription);

    const subscribedKeys = (): Iterable<string> => {
      if (index !== undefined) return indexer.keysByIndex(index, value);
      return key === undefined ? indexer.keys() : [key];
    };
    const replay = (eventFor: (key: string, object: T) => InformerEvent<T>): void => {
      if (!this.#store.readable) return;
      for (const each of subscribedKeys()) {
        const object = indexer.get(each);
        if (object) subscription.push(eventFor(each, object));
      }
    };
    replay((key, object) => ({ type: "add", key, object, initial: true }));
    if (resyncMs) {
      const resync = (): void => replay((key, object) => ({ type: "update", key, object, previous: object }));
      const timer = setInterval(resync, timerMs(resyncMs)).unref();
      subscription.onClose(() => clearInterval(timer));
    }
    this.#subscriptions.add(subscription);
    subscription.onClose(() => this.#subscriptions.delete(subscription));
    if (signal) subscription.onClose(onAbort(signal, () => subscription.unsubscribe()));
    return subscription;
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
      const { signal } = (this.#run = new AbortController());
      this.#description = source.description;
      this.#ended = pump(source, { signal, cache: this.#store }, (batch) => this.#apply(batch, signal));
      stopOnAbort(source.closed, signal, () => this.stop());
    }
    this.#board.set(source ? "syncing" : "idle");
  }

  #leaveSource(): void {
    this.#run?.abort();
    this.#store.abandon();
    this.#synced = this.#announced = false;
    this.#failure = this.#polling = this.resourceVersion = undefined;
  }

  #apply(batch: readonly Change<In>[], signal: AbortSignal): Promise<void> | undefined {
    const store = this.#store;
    const [wasSynced, lastFailure] = [this.#synced, this.#failure];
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
          this.#failure = this.#polling = undefined;
          break;
        case "polling":
          this.#polling = Object.freeze({ intervalMs: change.intervalMs, reason: change.reason });
      }
    }
    if (signal.aborted) return undefined;
    const error = this.#failure ?? store.rejected.values().next().value;
    const syncedState = error ? "stale" : "live";
    this.#board.set(this.#synced ? syncedState : "syncing", error, this.#polling);
    this.#waiters.notify();
    if (this.#synced !== wasSynced || this.#failure !== lastFailure)
      for (const subscription of this.#subscriptions) subscription.recheck();
    return this.#dispatcher.busy;
  }

  /** No callback starts after this call. It does not wait for subscribers, so one of them may await it. */
  stop(): Promise<void> {
    this.#leaveSource();
    this.#unlisten?.();
    this.#board.set("stopped");
    for (const subscription of this.#subscriptions) subscription.unsubscribe();
    this.#waiters.notify();
    return this.#ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
