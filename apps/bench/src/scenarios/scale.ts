import { measureRelist } from "../pods/churn.ts";
import { PODS } from "../pods/contenders.ts";
import { replayPods } from "../pods/replay-server.ts";
import { compare, RATIOS, ratios, type SyncCost, type SyncJob } from "../pods/sync-cost.ts";
import { clusterWithPods } from "../pods/sync-table.ts";
import { inWorker } from "../processes.ts";
import { report } from "../report.ts";
import { scaled, type BenchOptions } from "../scenario.ts";

export const worker = measureRelist;

export async function run({ runs, scale, seed, signal }: BenchOptions): Promise<void> {
  const cluster = await clusterWithPods(scaled(2000, scale), { seed }, signal);
  const costs: SyncCost[] = [];
  const relists: string[] = [];
  for (const count of [scaled(20_000, scale), scaled(200_000, scale)]) {
    const replay = await replayPods(cluster, count);
    const job: SyncJob = { contender: "kubeloom", kubeconfig: replay.kubeconfig, type: PODS };
    costs.push(...(await compare(runs, new Map([["kubeloom", () => inWorker("sync", job)]]))).values());
    const { before, during } = await inWorker<Awaited<ReturnType<typeof worker>>>("scale", replay.kubeconfig);
    relists.push(`+${((during / before - 1) * 100).toFixed(1)}%`);
    await replay[Symbol.asyncDispose]();
  }
  report(
    `Replayed pods (ten times as many cost ${ratios(costs[1]!, costs[0]!)} in ${RATIOS})`,
    ["Pods", "CPU s", "Retained MB", "Peak MB", "Longest stall ms", "Retained during an unchanged relist"],
    costs.map((cost, at) => [
      cost.objects,
      cost.cpuSeconds,
      cost.retainedBytes / 1e6,
      cost.peakBytes / 1e6,
      cost.longestStallMs!,
      relists[at]!,
    ]),
  );
  await cluster.stop();
}
