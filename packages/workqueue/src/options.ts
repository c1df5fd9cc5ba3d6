import type { RateLimiter } from "./rate-limiters.ts";

/** What a metrics library needs to hear. Hooks must not throw. */
export interface QueueHooks<K = unknown> {
  /** A key began to wait for a worker. */
  onReady?(key: K, priority: number): void;
  /** A key that was waiting for a worker no longer is, at this priority: it started, was promoted, or was dropped. */
  onLeave?(key: K, priority: number): void;
  onStart?(key: K, waitedMs: number): void;
  onFinish?(key: K, tookMs: number): void;
  onRetry?(key: K): void;
}

export interface WorkQueueOptions<K> {
  /** How long a failed key waits. The default is `longestOf(exponentialBackoff(), tokenBucket())`. */
  readonly rateLimiter?: RateLimiter<K> | undefined;
  /** A key runs only once it has not been added for this long. Adds that give a `delayMs`, even 0, are exempt. */
  readonly debounceMs?: number | undefined;
  /** The most that debouncing may hold a key back. The default is ten times `debounceMs`. */
  readonly maxDebounceMs?: number | undefined;
  /** Hears of each throw of the handler, and of its key as text. The default writes it to stderr. */
  readonly onError?: ((error: Error, what: string) => void) | undefined;
  readonly hooks?: QueueHooks<K> | undefined;
  /** Stops the queue. */
  readonly signal?: AbortSignal | undefined;
}

export interface AddOptions {
  readonly delayMs?: number | undefined;
  /** Higher goes first; the default is 0. Every tenth turn goes to the key that has waited longest, so none starves. */
  readonly priority?: number | undefined;
}

export interface RunOptions {
  /** How many keys are worked on at once. The default is 1. */
  readonly concurrency?: number | undefined;
  /** Ends the run. Keys that still wait stay in the queue. */
  readonly signal?: AbortSignal | undefined;
}

export interface Job {
  /** Aborts when the run is ended or the queue is stopped. */
  readonly signal: AbortSignal;
  /** The priority that the key was taken at. */
  readonly priority: number;
}

export type Handler<K> = (key: K, job: Job) => unknown;
