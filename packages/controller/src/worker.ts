import { hasCode, type KubeObject, type Write } from "@kubeloom/client";
import { observeWrites, onAbort, timerMs } from "@kubeloom/client/internal";
import type { InformerEvent } from "@kubeloom/informer";
import { exponentialBackoff, WorkQueue, type AddOptions, type RateLimiter } from "@kubeloom/workqueue";
import { refreshOnRead } from "./fresh-signal.ts";
import type { Logger } from "./logger.ts";
import { OwnChanges } from "./own-changes.ts";
import { outcomeOf, TerminalError } from "./reconcile.ts";
import type { ControllerObserver, Outcome, Reconciler, ReconcileResult } from "./reconcile.ts";
import { Run } from "./run.ts";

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
  writesShown(writes: readonly Write[], key: string): Promise<unknown> | undefined;
  /** Whether the key's cluster or namespace is outside the set of `for`. */
  isOutside(key: string): boolean;
  /** The same for any source, in a controller that has no `for`. */
  mayBeOutside(key: string): boolean;
}

/** Thrown to the queue, to have it back off. What went wrong has been logged by then. */
const BACK_OFF = new Error("back off");

/** Of the initial list and of resyncs, so that live changes go first. */
const BACKGROUND: AddOptions = { priority: -100 };

const SECOND_LOOK_MS = 30_000;

function priorityOf(event: InformerEvent<KubeObject>): AddOptions | undefined {
  return event.initial || event.previous === event.object ? BACKGROUND : undefined;
}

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
  readonly #running = new Map<string, Run>();
  /** For each key that has written, and failed since. */
  readonly #failedRuns = new Map<string, { readonly changes: OwnChanges; readonly gaveUp: boolean }>();

  constructor(options: WorkerOptions, host: WorkerHost) {
    this.#options = options;
    this.#host = host;
    const count = (priority: number, by: number): void => {
      const depth = (this.depth.get(priority) ?? 0) + by;
      if (depth > 0) this.depth.set(priority, depth);
      else this.depth.delete(priority);
    };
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

  /** Queues a key for an event, unless the key's own failed run caused that event: it would never back off. */
  changed(key: string, event: InformerEvent<KubeObject>): void {
    if (this.#running.get(key)?.defer(event)) return;
    const failedRun = this.#failedRuns.get(key);
    const isOwn = failedRun?.changes.isOwn(event);
    if (!isOwn) this.queue.add(key, priorityOf(event));
    // If it is another's change after all, a key that has given up has no retry that would find it.
    else if (isOwn === "likely" && failedRun?.gaveUp) this.queue.add(key, { delayMs: SECOND_LOOK_MS });
  }

  forget(key: string): void {
    this.#failedRuns.delete(key);
  }

  async #handle(key: string, priority: number, signal: AbortSignal): Promise<void> {
    // A leader's signal checks its deadline when asked, so a process that was paused starts nothing.
    if (signal.aborted) return;
    if (this.#host.isOutside(key)) return this.forget(key);
    const run = new Run();
    this.#running.set(key, run);
    let outcome: Outcome;
    let error: unknown;
    try {
      const result = await observeWrites(run, () => this.#call(key, signal));
      outcome = outcomeOf(result);
      if (outcome === "requeue_after") this.queue.add(key, { delayMs: result?.requeueAfterMs, priority });
    } catch (thrown) {
      if (signal.aborted) return;
      // Whatever failed, it did so because the key's cluster or namespace has left. Its next add brings the key back.
      if (this.#host.isOutside(key) || (hasCode(thrown, "NOT_MEMBER") && this.#host.mayBeOutside(key))) {
        this.#running.delete(key);
        return this.#conclude(key, run, "success");
      }
      error = thrown;
      outcome = this.#failed(key, error);
      // Otherwise a write that is still on its way would pass for another's, and cut the back-off short.
      await run.linger(signal);
    } finally {
      this.#running.delete(key);
    }
    this.observer?.onOutcome(outcome, error);
    this.#conclude(key, run, outcome);
    if (outcome === "requeue" || outcome === "error" || outcome === "timeout") throw BACK_OFF;
  }

  #failed(key: string, error: unknown): Outcome {
    const isTerminal = error instanceof TerminalError;
    // Losing to another writer is routine.
    const isRoutine = hasCode(error, "CONFLICT") && this.queue.failures(key) < 3;
    const message = isTerminal ? "Reconcile gave up" : "Reconcile failed and will be retried";
    this.#host.log(isRoutine ? "debug" : "error", { key, err: error }, message);
    if (isTerminal) return "terminal_error";
    return error instanceof TimedOut ? "timeout" : "error";
  }

  /** Holds the key until its writes show, and passes on the events that waited for the end of its run. */
  #conclude(key: string, run: Run, outcome: Outcome): void {
    const { writes, events } = run.end();
    const hasFailed = outcome !== "success" && outcome !== "requeue_after";
    if (!hasFailed) this.#failedRuns.delete(key);
    else if (writes.length > 0 || this.#failedRuns.has(key)) {
      const changes = this.#failedRuns.get(key)?.changes ?? new OwnChanges();
      if (writes.length > 0) changes.addRun(writes);
      this.#failedRuns.set(key, { changes, gaveUp: outcome === "terminal_error" });
    }
    const shown = writes.length > 0 && this.#host.writesShown(writes, key);
    if (shown) this.queue.hold(key, shown);
    for (const event of events) this.changed(key, event);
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
