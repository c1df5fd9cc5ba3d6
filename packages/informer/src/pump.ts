import { abortable, sleep } from "@kubeloom/client";
import { backoffMs } from "./list-watch/recovery.ts";
import type { Change, Source, SourceContext } from "./source.ts";

/** Hands a source's batches to `apply` until the signal aborts. A source that ends or throws is started again. */
export async function pump<T>(
  source: Source<T>,
  context: SourceContext,
  apply: (batch: readonly Change<T>[]) => Promise<void> | undefined,
): Promise<void> {
  const { signal } = context;
  // Whoever made the informer finishes first.
  await Promise.resolve();
  for (let failures = 1; !signal.aborted; failures++) {
    const startedAt = performance.now();
    let error = new Error(`The source of ${source.description} ended.`);
    const consume = async (): Promise<void> => {
      for await (const batch of source.changes(context)) {
        if (signal.aborted) return;
        const delivering = apply(batch);
        if (delivering) await delivering;
      }
    };
    try {
      // A source that ignores its signal must not hold up a stop.
      await abortable(consume(), signal);
    } catch (thrown) {
      error = thrown instanceof Error ? thrown : new Error(String(thrown));
    }
    if (signal.aborted) return;
    await apply([{ type: "interrupted", error }]);
    if (performance.now() - startedAt > 60_000) failures = 1;
    await sleep(backoffMs(failures, error), signal).catch(() => {});
  }
}
