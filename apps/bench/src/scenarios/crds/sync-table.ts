import { startCluster } from "@kubeloom/testing";
import { compare, COST_COLUMNS, costCells, RATIOS, ratios, type Server, type SyncCost } from "../../pods/sync-cost.ts";
import { inWorker } from "../../processes.ts";
import { progress, report } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { createCrds, sampleCrds } from "./sample-crds.ts";
import { CONTENDERS, type CrdSyncJob } from "./sync-cost.ts";

async function measure(kubeconfig: string, runs: number, server?: Server): Promise<void> {
  progress("measuring the sync");
  const jobs = CONTENDERS.map((contender) => {
    const job: CrdSyncJob = { contender, kubeconfig };
    return [contender, () => inWorker<SyncCost>("crds", job)] as const;
  });
  const costs = await compare(runs, new Map(jobs), server);
  const ours = costs.get("kubeloom")!;
  const lean = costs.get("kubeloom, no schemas")!;
  report(
    `Syncing ${ours.objects} CRDs (ratios are ${RATIOS})`,
    ["Client", ...COST_COLUMNS, "Against kubeloom", "Against kubeloom, no schemas"],
    [...costs].map(([name, cost]) => [
      name,
      ...costCells(cost),
      ...[ours, lean].map((each) => (name.startsWith("kubeloom") ? "" : ratios(cost, each))),
    ]),
  );
}

export async function syncTable({ kubeconfig, scale, seed, runs, signal }: BenchOptions): Promise<void> {
  if (kubeconfig) return measure(kubeconfig, runs);
  const count = Math.ceil(500 * scale);
  progress(`loading ${count} CRDs of 100 kB`);
  const cluster = await startCluster({ signal });
  await createCrds(cluster, await sampleCrds(cluster, { count, bytes: 100_000, seed }));
  await measure(cluster.kubeconfig, runs, cluster);
  await cluster.stop();
}
