import { connect } from "@kubeloom/client";
import { retainedBytes } from "../measure.ts";
import { PODS, prepare } from "./contenders.ts";

export interface ChurnJob {
  readonly kubeconfig: string;
  readonly rounds: number;
  /** Updates in each round. */
  readonly count: number;
}

/** Syncs from the replay server, then has it send rounds of updates. Gives the bytes retained after each. */
export async function measureChurn({ kubeconfig, rounds, count }: ChurnJob): Promise<number[]> {
  const start = await prepare("kubeloom", kubeconfig);
  const control = await connect({ kubeconfig });
  const heapBefore = await retainedBytes();
  let left = Infinity;
  let done = Promise.withResolvers<void>();
  const countEvent = (): void => {
    left--;
    if (left === 0) done.resolve();
  };
  await start(PODS, countEvent).synced;
  const results = [];
  while (results.length < rounds) {
    left = count;
    done = Promise.withResolvers();
    await Promise.all([control.text("/updates", { method: "POST", query: { count }, quietMs: 600_000 }), done.promise]);
    results.push((await retainedBytes()) - heapBefore);
  }
  return results;
}

/** The memory that a synced cache retains, and the most that it retains just before an unchanged relist is applied. */
export async function measureRelist(kubeconfig: string): Promise<{ before: number; during: number }> {
  const { Informer, listWatch } = await import("@kubeloom/informer");
  const client = await connect({ kubeconfig });
  const heapBefore = await retainedBytes();
  const source = listWatch(client, PODS);
  const peaks: number[] = [];
  const relisted = Promise.withResolvers<void>();
  const informer = new Informer(
    {
      description: source.description,
      async *changes(context) {
        for await (const batch of source.changes(context)) {
          if (batch.at(-1)?.type === "complete") peaks.push(await retainedBytes());
          if (peaks.length === 2) relisted.resolve();
          yield batch;
        }
      },
    },
    { onError() {} },
  );
  await informer.ready();
  const before = (await retainedBytes()) - heapBefore;
  await Promise.all([client.text("/expire", { method: "POST" }), relisted.promise]);
  return { before, during: peaks[1]! - heapBefore };
}
