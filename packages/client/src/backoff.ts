import { sleep } from "./abort.ts";
import { ApiError } from "./errors.ts";

const FIRST_WAIT_MS = 100;
const LONGEST_WAIT_MS = 10_000;
/** An attempt that went on this long before it failed starts the back-off anew. */
const HEALTHY_MS = 60_000;

/** How long to wait after `failures` in a row: a doubling time with jitter, and never less than the server asked. */
export function backoffMs(failures: number, error?: unknown): number {
  const doubled = Math.min(FIRST_WAIT_MS * 2 ** Math.min(failures - 1, 20), LONGEST_WAIT_MS);
  const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
  return Math.max(asked, doubled / 2) + (Math.random() * doubled) / 2;
}

export interface Attempt {
  /** Says that this attempt has got somewhere, so that its failure starts the back-off anew. */
  readonly progressed: () => void;
}

export interface KeepTryingOptions {
  readonly signal: AbortSignal;
  /** Hears of each failure before the abort. The wait begins when it has settled. */
  readonly onFailure: (error: Error) => unknown;
}

/** Runs `work` again after each throw, with back-off, until it returns. Gives undefined if the signal aborts first. */
export async function keepTrying<T>(
  work: (attempt: Attempt) => Promise<T>,
  { signal, onFailure }: KeepTryingOptions,
): Promise<T | undefined> {
  let failures = 0;
  const attempt: Attempt = {
    progressed() {
      failures = 0;
    },
  };
  while (!signal.aborted) {
    const startedAt = performance.now();
    try {
      return await work(attempt);
    } catch (thrown) {
      if (signal.aborted) break;
      const error = thrown instanceof Error ? thrown : new Error(String(thrown));
      failures = performance.now() - startedAt > HEALTHY_MS ? 1 : failures + 1;
      await onFailure(error);
      await sleep(backoffMs(failures, error), signal).catch(() => {});
    }
  }
  return undefined;
}
