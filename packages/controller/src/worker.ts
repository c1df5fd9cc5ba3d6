import { hasCode, onAbort, timerMs } from "@kubeloom/client";
import { exponentialBackoff, WorkQueue, type RateLimiter } from "@kubeloom/workqueue";
import { refreshOnRead } from "./fresh-signal.ts";
import type { Logger } from "./logger.ts";
import { TerminalError } from "./reconcile.ts";
import type { ControllerObserver, Outcome, Reconciler, ReconcileResult } from "./reconcile.ts";

export interface WorkerOptions {
  readonly reconcile: Reconciler;
  /** How many keys are reconciled at once. The default is 1. */
  readonly concurrency?: number | undefined;
  /** Aborts a reconcile's signal after this long. The key is retried once the reconciler has ended. */
  readonly timeoutMs?: number | undefined;
  /** Waits for a key's events to pause this long before reconciling it. */
  readonly debounceMs?: number | undefined;
  /** How long a failed key waits. The default doubles from 5 ms to 1000 s. */
  readonly rateLimiter?: RateLimiter<string> | undefined;
}

export interface WorkerHost {
  log(level: keyof Logger, fields: { key: string; err: unknown }, message: string): void;
  writesShown(since: number, key: string): Promise<unknown> | undefined;
}

/** Thrown to the queue, to have it back off. What went wrong has been logged by then. */
const BACK_OFF = new Error("back off");

class TimedOut extends Error {
  override readonly name = "TimeoutError";
}

/** A controller's queue, and the running of its reconciler on each key. */
export class Worker {
  readonly queue: WorkQueue;
  /** Keys that wait for a worker, by priority. */
  readonly depth = new Map<number, number>();
  observer: ControllerObserver | undefined;
  readonly #options: WorkerOptions;
  readonly #host: WorkerHost;

  constructor(options: WorkerOptions, host: WorkerHost) {
    this.#options = options;
    this.#host = host;
    const count = (priority: number, by: number): unknown =>
      this.depth.set(priority, (this.depth.get(priority) ?? 0) + by);
    this.queue = new WorkQueue({
      rateLimiter: options.rateLimiter ?? exponentialBackoff(),
      debounceMs: options.debounceMs,
      onError() {},
      hooks: {
        onReady: (_, priority) => {
          count(priority, 1);
          this.observer?.onAdd();
        },
        onLeave: (_, priority) => count(priority, -1),
        onStart: (key, waitedMs) => this.observer?.onStart(key, waitedMs),
        onFinish: (key, tookMs) => this.observer?.onFinish(key, tookMs),
        onRetry: () => this.observer?.onRetry(),
      },
    });
  }

  /** Takes keys until `taking` aborts. The reconcilers get `signal`. */
  run(taking: AbortSignal, signal: AbortSignal): Promise<void> {
    const { concurrency } = this.#options;
    return this.queue.run((key, { priority }) => this.#handle(key, priority, signal), { concurrency, signal: taking });
  }

  async #handle(key: string, priority: number, signal: AbortSignal): Promise<void> {
    // A leader's signal checks its deadline when asked, so a process that was paused starts nothing.
    if (signal.aborted) return;
    const startedAt = performance.now();
    let outcome: Outcome = "success";
    let error: unknown;
    try {
      const result = await this.#call(key, signal);
      if (result?.retry) {
        outcome = "requeue";
      } else if (result?.requeueAfterMs !== undefined) {
        outcome = "requeue_after";
        this.queue.add(key, { delayMs: result.requeueAfterMs, priority });
      }
    } catch (thrown) {
      if (signal.aborted) return;
      error = thrown;
      outcome = error instanceof TerminalError ? "terminal_error" : error instanceof TimedOut ? "timeout" : "error";
      const message = outcome === "terminal_error" ? "Reconcile gave up" : "Reconcile failed and will be retried";
      // Losing to another writer is routine.
      const routine = hasCode(error, "CONFLICT") && this.queue.failures(key) < 3;
      this.#host.log(routine ? "debug" : "error", { key, err: error }, message);
    }
    this.observer?.onOutcome(outcome, error);
    const shown = this.#host.writesShown(startedAt, key);
    if (shown) this.queue.hold(key, shown);
    if (outcome === "requeue" || outcome === "error" || outcome === "timeout") throw BACK_OFF;
  }

  #call(key: string, signal: AbortSignal): ReconcileResult | Promise<ReconcileResult> {
    const { reconcile, timeoutMs } = this.#options;
    const failures = this.queue.failures(key);
    return timeoutMs
      ? withTimeout(timeoutMs, signal, (limited) => reconcile(key, { signal: limited, failures }))
      : reconcile(key, { signal, failures });
  }
}

async function withTimeout<T>(
  ms: number,
  outer: AbortSignal,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new TimedOut(`The reconcile took longer than ${ms} ms.`)), timerMs(ms));
  const unlisten = onAbort(outer, () => limit.abort(outer.reason));
  refreshOnRead(limit.signal, () => outer.aborted);
  try {
    const result = await work(limit.signal);
    // A reconciler that returns early because its signal aborted is not done.
    limit.signal.throwIfAborted();
    return result;
  } catch (error) {
    throw limit.signal.aborted ? limit.signal.reason : error;
  } finally {
    clearTimeout(timer);
    unlisten();
  }
}
