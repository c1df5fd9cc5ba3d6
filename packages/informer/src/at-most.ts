import { sleep, withAnySignal } from "@kubeloom/client/internal";

/** Ends a wait after `ms`, as if it had succeeded. */
export async function atMost(
  ms: number,
  signal: AbortSignal | undefined,
  wait: (signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const over = new AbortController();
  const limited = withAnySignal([signal, over.signal], wait);
  await Promise.race([limited, sleep(ms, over.signal)]).finally(() => over.abort());
}
