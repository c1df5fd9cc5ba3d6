import { setMaxListeners } from "node:events";
import { Entry } from "./entry.ts";
import type { AddOptions, Handler, QueueHooks, RunOptions, WorkQueueOptions } from "./options.ts";
import { exponentialBackoff, longestOf, tokenBucket, type RateLimiter } from "./rate-limiters.ts";
import { ReadyLines } from "./ready-lines.ts";
import { Schedule } from "./schedule.ts";
import { TimeSlice } from "./time-slice.ts";

/** How many finished keys may stay in the map. */
const MAX_RESTING = 16_384;

function logFailure(error: unknown, key: unknown): void {
  console.error("kubeloom: work on %s failed and will be retried:", key, error);
}

/**
 * Keys waiting for work. A key waits at most once, is never held by two workers, and runs once more if it is added
 * while being worked on. Keys are compared as in a Map.
 */
export class WorkQueue<K = string> implements AsyncDisposable {
  readonly #entries = new Map<K, Entry<K>>();
  readonly #failures = new Map<K, number>();
  readonly #ready = new ReadyLines<K>();
  readonly #schedule = new Schedule<K>((entry) => this.#makeDue(entry));
  readonly #slice = new TimeSlice();
  readonly #runs = new Set<AbortController>();
  readonly #sleepers: (() => void)[] = [];
  readonly #idleWaiters: (() => void)[] = [];
  readonly #rateLimiter: RateLimiter<K>;
  readonly #debounceMs: number;
  readonly #maxDebounceMs: number;
  readonly #onError: (error: Error, what: string) => void;
  readonly #hooks: QueueHooks<K> | undefined;
  readonly #signal: AbortSignal | undefined;
  readonly #onAbort = (): void => void this.stop();
  #running = 0;
  #held = 0;
  #closed = false;

  constructor(options: WorkQueueOptions<K> = {}) {
    this.#rateLimiter = options.rateLimiter ?? longestOf(exponentialBackoff(), tokenBucket());
    this.#debounceMs = options.debounceMs ?? 0;
    this.#maxDebounceMs = options.maxDebounceMs ?? 10 * this.#debounceMs;
    this.#onError = options.onError ?? logFailure;
    this.#hooks = options.hooks;
    this.#signal = options.signal;
    if (this.#signal?.aborted) this.#closed = true;
    else this.#signal?.addEventListener("abort", this.#onAbort, { once: true });
  }

  /** Keys that wait for a worker. */
  get size(): number {
    return this.#ready.size;
  }

  /** Keys that wait for their time. */
  get delayed(): number {
    return this.#schedule.size;
  }

  /** Keys being worked on. */
  get running(): number {
    return this.#running;
  }

  /** How often in a row the work on a key has failed. */
  failures(key: K): number {
    return this.#failures.get(key) ?? 0;
  }

  /** Asks for a run. Repeated adds merge into one, with the earliest time and the highest priority. */
  add(key: K, options?: AddOptions): void {
    const delayMs = options?.delayMs;
    const priority = options?.priority ?? 0;
    if (Number.isNaN(delayMs) || Number.isNaN(priority)) throw new RangeError("delayMs and priority must not be NaN.");
    if (this.#closed) return;
    let entry = this.#entries.get(key);
    if (!entry) this.#entries.set(key, (entry = new Entry(key)));
    if (entry.next === "none") entry.priority = priority;
    else if (priority > entry.priority) this.#promote(entry, priority);

    if (entry.next === "due") return;
    if (delayMs === undefined ? this.#debounceMs > 0 : delayMs > 0) return this.#delay(entry, delayMs);
    if (entry.next === "delayed") this.#schedule.remove(entry);
    this.#makeDue(entry);
  }

  #delay(entry: Entry<K>, delayMs: number | undefined): void {
    const now = performance.now();
    const deadline = now + (delayMs ?? this.#maxDebounceMs);
    const fresh = entry.next === "none";
    entry.deadline = fresh ? deadline : Math.min(entry.deadline, deadline);
    let wanted = fresh ? deadline : this.#schedule.dueAt(entry);
    if (delayMs === undefined) wanted = now + this.#debounceMs;
    entry.next = "delayed";
    this.#schedule.set(entry, Math.min(wanted, entry.deadline));
  }

  #promote(entry: Entry<K>, priority: number): void {
    const waiting = entry.next === "due" && !entry.running;
    if (waiting) this.#leave(entry);
    entry.priority = priority;
    if (waiting) this.#makeDue(entry);
  }

  #makeDue(entry: Entry<K>): void {
    entry.next = "due";
    if (entry.running) return;
    this.#ready.push(entry);
    if (this.#hooks) {
      entry.readyAt ||= performance.now();
      this.#hooks.onReady?.(entry.key, entry.priority);
    }
    if (this.#sleepers.length > 0) this.#sleepers.pop()!();
  }

  #leave(entry: Entry<K>): void {
    this.#ready.remove(entry);
    this.#hooks?.onLeave?.(entry.key, entry.priority);
  }

  /**
   * Works on keys until the signal aborts or the queue is drained or stopped, then waits for the work in progress.
   * A throw retries the key with back-off; a return forgets its failures.
   */
  async run(handler: Handler<K>, { concurrency = 1, signal }: RunOptions = {}): Promise<void> {
    if (!Number.isInteger(concurrency) || concurrency < 1) {
      throw new RangeError(`concurrency must be a whole number from 1, not ${concurrency}.`);
    }
    if (signal?.aborted) return;
    const run = new AbortController();
    setMaxListeners(0, run.signal);
    const end = (): void => run.abort(signal?.reason);
    signal?.addEventListener("abort", end, { once: true });
    run.signal.addEventListener("abort", () => this.#wakeAll());
    this.#runs.add(run);
    await Promise.all(Array.from({ length: concurrency }, () => this.#work(handler, run.signal)));
    this.#runs.delete(run);
    signal?.removeEventListener("abort", end);
  }

  async #work(handler: Handler<K>, signal: AbortSignal): Promise<void> {
    const hooks = this.#hooks;
    // No handler runs inside the call of run().
    await Promise.resolve();
    while (!signal.aborted) {
      if (this.#ready.size === 0) {
        if (this.#closed && this.#running === 0) return;
        await new Promise<void>((wake) => this.#sleepers.push(wake));
        continue;
      }
      const turn = this.#slice.owed();
      if (turn) {
        await turn;
        continue;
      }
      const entry = this.#ready.shift()!;
      const { key, priority } = entry;
      entry.next = "none";
      entry.running = true;
      this.#running++;
      const startedAt = hooks ? performance.now() : 0;
      if (hooks) {
        hooks.onLeave?.(key, priority);
        hooks.onStart?.(key, startedAt - entry.readyAt);
        entry.readyAt = 0;
      }
      try {
        const result = handler(key, { signal, priority });
        if (result !== undefined) await (result as Promise<unknown>);
        if (this.#failures.size > 0) this.#failures.delete(key);
      } catch (error) {
        // Work that was cut short has not failed, but it is not done either.
        if (signal.aborted) this.add(key, { delayMs: 0, priority });
        else this.#retry(key, priority, error);
      }
      hooks?.onFinish?.(key, performance.now() - startedAt);
      this.#finish(entry);
    }
  }

  #retry(key: K, priority: number, error: unknown): void {
    const failures = this.failures(key) + 1;
    this.#failures.set(key, failures);
    this.#hooks?.onRetry?.(key);
    try {
      this.add(key, { delayMs: this.#rateLimiter(failures, key), priority });
      this.#onError(error instanceof Error ? error : new Error(String(error), { cause: error }), String(key));
    } catch (thrown) {
      // If it was the limiter that threw, the key still needs its retry.
      if (this.#entries.get(key)?.next === "none")
        this.add(key, { delayMs: exponentialBackoff()(failures, key), priority });
      logFailure(thrown, key);
    }
  }

  /** From the work on a key: its next run waits until the promise has settled. The worker is free meanwhile. */
  hold(key: K, until: Promise<unknown>): void {
    const entry = this.#entries.get(key);
    if (!entry?.running) throw new Error("hold() is for a key that is being worked on.");
    entry.hold = Promise.allSettled([entry.hold, until]);
  }

  #finish(entry: Entry<K>): void {
    this.#running--;
    if (entry.hold) {
      this.#held++;
      void entry.hold.then(() => {
        this.#held--;
        this.#release(entry);
      });
    } else {
      this.#release(entry);
    }
    this.#noteIdle();
  }

  #release(entry: Entry<K>): void {
    entry.running = false;
    entry.hold = undefined;
    if (entry.next === "due") this.#makeDue(entry);
    else if (entry.next === "none") this.#rest(entry);
  }

  /** Keys tend to come back, and deleting them from the map and adding them again is most of the cost of a turn. */
  #rest({ key }: Entry<K>): void {
    if (typeof key === "object" || this.#closed) return void this.#entries.delete(key);
    const resting = this.#entries.size - this.#ready.size - this.#schedule.size - this.#running - this.#held;
    if (resting <= MAX_RESTING || resting < this.#entries.size / 2) return;
    for (const each of this.#entries.values())
      if (each.next === "none" && !each.running) this.#entries.delete(each.key);
  }

  #noteIdle(): void {
    if (this.#running > 0 || this.#ready.size > 0) return;
    if (this.#idleWaiters.length > 0) for (const resolve of this.#idleWaiters.splice(0)) resolve();
    if (this.#closed) this.#wakeAll();
  }

  #wakeAll(): void {
    for (const wake of this.#sleepers.splice(0)) wake();
  }

  /** Resolves when no key waits for a worker or is being worked on. Delayed keys do not count. */
  idle(): Promise<void> {
    const idle = new Promise<void>((resolve) => this.#idleWaiters.push(resolve));
    this.#noteIdle();
    return idle;
  }

  /** Ignores further adds, drops delayed and held keys, and resolves once `run()` has worked off the rest. */
  drain(): Promise<void> {
    this.#close((entry) => entry.next === "delayed" || entry.hold !== undefined);
    return this.idle();
  }

  /** Ignores further adds, drops all waiting keys, aborts the work in progress and waits for it to end. */
  stop(): Promise<void> {
    this.#close(() => true);
    this.#signal?.removeEventListener("abort", this.#onAbort);
    this.#failures.clear();
    for (const run of this.#runs) run.abort();
    return this.idle();
  }

  #close(drops: (entry: Entry<K>) => boolean): void {
    this.#closed = true;
    for (const entry of this.#entries.values()) {
      if (!drops(entry)) continue;
      if (entry.next === "delayed") this.#schedule.remove(entry);
      else if (entry.next === "due" && !entry.running) this.#leave(entry);
      entry.next = "none";
      if (!entry.running) this.#entries.delete(entry.key);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
