export interface ReconcileContext {
  /** Aborts at the timeout, when leadership is lost, or when a shutdown runs out of time. Pass it to what you await. */
  readonly signal: AbortSignal;
  /** How often in a row this key has failed. */
  readonly failures: number;
}

/** Nothing means done. `retry` backs off as a throw does, without an error in the log. */
export type ReconcileResult =
  | void
  | { readonly requeueAfterMs: number; readonly retry?: undefined }
  | { readonly retry: true; readonly requeueAfterMs?: undefined };

/** Makes the world match what one object asks for. The object may be gone. A throw retries with back-off. */
export type Reconciler = (key: string, context: ReconcileContext) => ReconcileResult | Promise<ReconcileResult>;

/** Throw it to give up on a key until its next change. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
}

export type Outcome = "success" | "requeue_after" | "requeue" | "error" | "terminal_error" | "timeout";

/** What a metrics library needs to hear of a controller. */
export interface ControllerObserver {
  onAdd(): void;
  onStart(key: string, waitedMs: number): void;
  onFinish(key: string, tookMs: number): void;
  onOutcome(outcome: Outcome, error: unknown): void;
  onRetry(): void;
}
