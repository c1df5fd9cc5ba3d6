import type { KubeObject } from "@kubeloom/client";
import { onAbort, timerMs } from "@kubeloom/client/internal";
import { Dispatcher } from "./dispatcher.ts";
import type { InformerEvent, ReadyOptions, Subscriber, Subscription } from "./feed.ts";
import { Router, type Route } from "./router.ts";
import type { StatusBoard } from "./status.ts";
import { ActiveSubscription, type Gate, type SubscriptionHost } from "./subscription.ts";
import { Waiters } from "./waiters.ts";

/** What all waits on a cache depend on. */
export interface SyncState {
  readonly synced: boolean;
  /** What a wait with `failFast` rejects with. */
  readonly failure: Error | undefined;
}

export type Visitor<T> = (key: string, object: T, cluster?: string) => void;

export interface Interest<T> {
  readonly route: Route<T>;
  /** Goes through what the cache holds now on that route. */
  readonly forEach: (visit: Visitor<T>) => void;
  readonly gate?: Gate | undefined;
  readonly resyncMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** Those who subscribe to one cache or wait on it. Informers and merges keep their promises to them through this. */
export class Audience<T extends KubeObject> {
  /** The cache gives it each change. */
  readonly router = new Router<T>();
  readonly #board: StatusBoard;
  readonly #waiters = new Waiters();
  readonly #dispatcher = new Dispatcher(() => this.#waiters.notify());
  readonly #subscriptions = new Set<ActiveSubscription<T>>();
  readonly #host: SubscriptionHost<T>;
  #state: SyncState = { synced: false, failure: undefined };

  constructor(board: StatusBoard) {
    this.#board = board;
    this.#host = {
      wake: (subscription) => this.#dispatcher.wake(subscription),
      failed: (cause, { type, key }) =>
        board.report(new Error(`A subscriber threw on the ${type} of "${key}".`, { cause })),
      wait: (waiters, what, condition, options) => this.#wait(waiters, what, condition, options),
    };
  }

  /** Resolves when synchronous subscribers have heard of every change so far. Undefined if they have. */
  get delivering(): Promise<void> | undefined {
    return this.#dispatcher.busy;
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, interest: Interest<T>): Subscription {
    if (this.#board.status.state === "stopped") throw this.#board.stopped();
    if (typeof subscriber !== "function") throw new TypeError("subscribe() takes a function, which gets every event.");
    const { route, forEach, gate, resyncMs, signal } = interest;
    const subscription = new ActiveSubscription(subscriber, this.#host, gate);
    this.router.add(subscription, route);
    const push = (event: InformerEvent<T>, cluster: string | undefined): void =>
      subscription.push(cluster === undefined ? event : { ...event, cluster });
    forEach((key, object, cluster) => push({ type: "add", key, object, initial: true }, cluster));
    if (resyncMs) {
      const resync: Visitor<T> = (key, object, cluster) =>
        push({ type: "update", key, object, previous: object }, cluster);
      const timer = setInterval(() => forEach(resync), timerMs(resyncMs)).unref();
      subscription.onClose(() => clearInterval(timer));
    }
    this.#subscriptions.add(subscription);
    subscription.onClose(() => this.#subscriptions.delete(subscription));
    if (signal) subscription.onClose(onAbort(signal, () => subscription.unsubscribe()));
    return subscription;
  }

  /** Waits for the sync and the condition. `what` completes "Gave up waiting for …". */
  until(what: string, condition: () => boolean, options: ReadyOptions | undefined): Promise<void> {
    return this.#wait(this.#waiters, what, () => this.#state.synced && condition(), options);
  }

  /** The condition is also asked before the sync, so that it can throw. */
  #wait(waiters: Waiters, what: string, condition: () => boolean, options: ReadyOptions = {}): Promise<void> {
    const { signal, failFast } = options;
    const met = (): boolean => {
      if (this.#board.status.state === "stopped") throw this.#board.stopped();
      if (condition() && this.#state.synced) return true;
      if (failFast && this.#state.failure) throw this.#state.failure;
      return false;
    };
    const gaveUp = (): Error => (this.#state.synced ? this.#board.notMet(what, signal) : this.#board.notSynced(signal));
    return waiters.until(met, signal, gaveUp);
  }

  /** The cache has changed, so waits are checked again. */
  progressed(state: SyncState): void {
    const isNewState = state.synced !== this.#state.synced || state.failure !== this.#state.failure;
    this.#state = state;
    this.#waiters.notify();
    if (isNewState) for (const subscription of this.#subscriptions) subscription.recheck();
  }

  /** Marks the cache as stopped, and ends every subscription and wait. */
  stop(): void {
    this.#board.set("stopped");
    for (const subscription of this.#subscriptions) subscription.unsubscribe();
    this.#waiters.notify();
  }
}
