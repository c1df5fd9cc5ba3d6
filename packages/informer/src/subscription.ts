import { KubeError, type KubeObject } from "@kubeloom/client";
import { withAnySignal } from "@kubeloom/client/internal";
import { Backlog } from "./backlog.ts";
import type { InformerEvent, ReadyOptions, Subscriber, Subscription } from "./feed.ts";
import { Waiters } from "./waiters.ts";

/** What a subscription needs of its informer. */
export interface SubscriptionHost<T extends KubeObject> {
  /** The subscription can take its next event. */
  wake(subscription: ActiveSubscription<T>): void;
  failed(error: unknown, event: InformerEvent<T>): void;
  /** Waits among `waiters` for the sync and the condition. `what` completes "Gave up waiting for …". */
  wait(waiters: Waiters, what: string, condition: () => boolean, options: ReadyOptions | undefined): Promise<void>;
}

/** A wait that comes before a subscription's own in `ready()`. */
export type Gate = (options: ReadyOptions) => Promise<void>;

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as Partial<PromiseLike<unknown>> | null | undefined)?.then === "function";
}

/** Hands events to one subscriber, one at a time. */
export class ActiveSubscription<T extends KubeObject> implements Subscription {
  readonly #subscriber: Subscriber<InformerEvent<T>>;
  readonly #host: SubscriptionHost<T>;
  readonly #gate: Gate | undefined;
  /** Its own, so that one subscriber's progress costs the others nothing. */
  #waiters: Waiters | undefined;
  #backlog = new Backlog<T>();
  /** The event whose promise has not settled. */
  #inFlight: InformerEvent<T> | undefined;
  #handled = 0;
  /** Undefined once closed. */
  #cleanups: (() => void)[] | undefined = [];

  constructor(subscriber: Subscriber<InformerEvent<T>>, host: SubscriptionHost<T>, gate: Gate | undefined) {
    this.#gate = gate;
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
    this.#inFlight = event;
    try {
      const result = this.#subscriber(event);
      if (isThenable(result)) {
        void this.#await(result, event);
        return true;
      }
    } catch (error) {
      this.#host.failed(error, event);
    }
    this.#finish();
    return true;
  }

  async #await(result: PromiseLike<unknown>, event: InformerEvent<T>): Promise<void> {
    this.#backlog.startMerging();
    try {
      await result;
    } catch (error) {
      if (this.#cleanups) this.#host.failed(error, event);
    }
    this.#finish();
    this.#host.wake(this);
  }

  #finish(): void {
    this.#inFlight = undefined;
    this.#handled++;
    this.recheck();
  }

  /** What this subscription's waits depend on may have changed. */
  recheck(): void {
    this.#waiters?.notify();
  }

  async ready(options: ReadyOptions = {}): Promise<void> {
    if (this.#gate) await this.#pass(this.#gate, options);
    const hasHandledInitial = (): boolean => this.#backlog.initial === 0 && !this.#inFlight?.initial;
    await this.#wait("a subscriber to handle its initial events", hasHandledInitial, options);
  }

  async #pass(gate: Gate, options: ReadyOptions): Promise<void> {
    const closed = new AbortController();
    this.onClose(() => closed.abort());
    await withAnySignal([options.signal, closed.signal], (signal) => gate({ ...options, signal })).catch(
      (error: unknown) => {
        // The wait that follows rejects for a closed subscription.
        if (!closed.signal.aborted) throw error;
      },
    );
  }

  caughtUp(options?: ReadyOptions): Promise<void> {
    const unhandled = (): number => this.#backlog.size + (this.#inFlight ? 1 : 0);
    const due = this.#handled + unhandled();
    // Waiting events may cancel each other, so fewer than were due may ever come.
    return this.#wait("a subscriber to catch up", () => this.#handled >= due || unhandled() === 0, options);
  }

  #wait(what: string, condition: () => boolean, options: ReadyOptions | undefined): Promise<void> {
    const whileOpen = (): boolean => {
      if (!this.#cleanups) throw new KubeError("CLOSED", "The subscription has ended.");
      return condition();
    };
    this.#waiters ??= new Waiters();
    return this.#host.wait(this.#waiters, what, whileOpen, options);
  }

  unsubscribe(): void {
    const cleanups = this.#cleanups ?? [];
    this.#cleanups = undefined;
    this.#backlog = new Backlog();
    for (const cleanup of cleanups) cleanup();
    this.recheck();
  }

  [Symbol.dispose](): void {
    this.unsubscribe();
  }
}
