export interface ReconcileContext {
  /** Aborts at the timeout, when leadership is lost, or when a shutdown runs out of time. Pass it to what you await. */
  readonly signal: AbortSignal;
  /** How often in a row this key has failed. */
  readonly failures: number;
}

/** Nothing means done. `retry`, or a delay of zero or less, backs off as a throw does, without an error in the log. */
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

/** What a result asks for. Anything else throws, so that a misspelt wish for another run is never taken for done. */
export function outcomeOf(result: ReconcileResult): "success" | "requeue_after" | "requeue" {
  if (result === undefined || result === null) return "success";
  const isPlain = [Object.prototype, null].includes(Object.getPrototypeOf(result) as object | null);
  const given = isPlain ? Object.keys(result) : undefined;
  const unknown = given?.filter((field) => field !== "retry" && field !== "requeueAfterMs");
  const { retry = false, requeueAfterMs } = result;
  const hasBadDelay =
    requeueAfterMs !== undefined && (typeof requeueAfterMs !== "number" || Number.isNaN(requeueAfterMs));
  if (!unknown || unknown.length > 0 || typeof retry !== "boolean" || hasBadDelay) {
    // Only names are quoted: the result may be a Secret that a write returned.
    const what = given ? `{ ${given.slice(0, 5).join(", ")} }` : `a value of type ${result.constructor.name}`;
    throw new TypeError(
      `A reconciler returned ${what}. Return nothing when done, { requeueAfterMs: number } to run again then, or { retry: true } to back off. Throw an error instead of returning it.`,
    );
  }
  if (retry) return "requeue";
  if (requeueAfterMs === undefined) return "success";
  return requeueAfterMs > 0 ? "requeue_after" : "requeue";
}

/** What a metrics library needs to hear of a controller. */
export interface ControllerObserver {
  onAdd(): void;
  onStart(key: string, waitedMs: number): void;
  onFinish(key: string, tookMs: number): void;
  onOutcome(outcome: Outcome, error: unknown): void;
  onRetry(): void;
}
