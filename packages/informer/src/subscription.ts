import type { KubeObject } from "@kubeloom/client";
import { Backlog } from "./backlog.ts";
import type { InformerEvent, ReadyOptions, Subscriber, Subscription } from "./cache.ts";

/** What a subscription needs of its informer. */
export interface SubscriptionHost<T extends KubeObject> {
  /** The subscription can take its next event. */
  wake(subscription: ActiveSubscription<T>): void;
  /** The subscription may have become ready. */
  progressed(): void;
  failed(error: unknown, event: InformerEvent<T>): void;
  /** Waits for the sync and the condition. That is also asked before the sync, so that it can throw. */
  ready(condition: () => boolean, options: ReadyOptions | undefined): Promise<void>;
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === "function";
}

/** Hands events to one subscriber, one at a time. */
export class ActiveSubscription<T extends KubeObject> implements Subscription {
  readonly #subscriber: Subscriber<InformerEvent<T>>;
  readonly #host: SubscriptionHost<T>;
  #backlog = new Backlog<T>();
  /** The event whose promise has not settled. */
  #inFlight: InformerEvent<T> | undefined;
  /** Undefined once closed. */
  #cleanups: (() => void)[] | undefined = [];

  constructor(subscriber: Subscriber<InformerEvent<T>>, host: SubscriptionHost<T>) {
    this.#subscriber = subscriber;
    this.#host = host;
  }

  get backlog(): number {
    return this.#backlog.size;
  }

  onClose(cleanup: () => void): void {
    if (this.#cleanups) this.#cleanups.push(cleanup);
    else cleanup();
  }

  push(event: InformerEvent<T>): void {
    this.#backlog.push(event);
    if (!this.#inFlight) this.#host.wake(this);
  }

  /** Delivers one event. False if there is none, or the subscriber is busy. */
  step(): boolean {
    const event = this.#inFlight ? undefined : this.#backlog.shift();
    if (!event) return false;
    try {
      const result = this.#subscriber(event);
      if (isThenable(result)) void this.#await(result, event);
    } catch (error) {
      this.#host.failed(error, event);
    }
    return true;
  }

  async #await(result: PromiseLike<unknown>, event: InformerEvent<T>): Promise<void> {
    this.#inFlight = event;
    this.#backlog.startMerging();
    try {
      await result;
    } catch (error) {
      if (this.#cleanups) this.#host.failed(error, event);
    }
    this.#inFlight = undefined;
    this.#host.wake(this);
    if (this.#backlog.initial === 0) this.#host.progressed();
  }

  ready(options?: ReadyOptions): Promise<void> {
    return this.#host.ready(() => {
      if (!this.#cleanups) throw new Error("The subscription has ended.");
      return this.#backlog.initial === 0 && !this.#inFlight?.initial;
    }, options);
  }

  unsubscribe(): void {
    const cleanups = this.#cleanups ?? [];
    this.#cleanups = undefined;
    this.#backlog = new Backlog();
    for (const cleanup of cleanups) cleanup();
    this.#host.progressed();
  }

  [Symbol.dispose](): void {
    this.unsubscribe();
  }
}
