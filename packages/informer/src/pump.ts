import { abortable, keepTrying } from "@kubeloom/client/internal";
import type { Change, Source, SourceContext } from "./source.ts";

/** Hands a source's batches to `apply` until the signal aborts. A source that ends or throws is started again. */
export async function pump<T>(
  source: Source<T>,
  context: SourceContext,
  apply: (batch: readonly Change<T>[]) => Promise<void> | undefined,
): Promise<void> {
  const { signal } = context;
  const consume = async (): Promise<void> => {
    for await (const batch of source.changes(context)) {
      if (signal.aborted) return;
      const delivering = apply(batch);
      if (delivering) await delivering;
    }
    throw new Error(`The source of ${source.description} ended.`);
  };
  // Whoever made the informer finishes first.
  await Promise.resolve();
  // A source that ignores its signal must not hold up a stop.
  await keepTrying(() => abortable(consume(), signal), {
    signal,
    onFailure: (error) => apply([{ type: "interrupted", error }]),
  });
}
