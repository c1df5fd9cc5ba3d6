import { loadPods, samplePods, startCluster, type SamplePodOptions, type TestCluster } from "@kubeloom/testing";
import { inWorker, runPeer } from "../processes.ts";
import { progress, report } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";
import { PODS } from "./contenders.ts";
import { compare, ratios, type SyncCost, type SyncJob } from "./sync-cost.ts";

export async function clusterWithPods(
  count: number,
  options: SamplePodOptions,
  signal: AbortSignal,
): Promise<TestCluster> {
  progress(`loading ${count} pods`);
  const cluster = await startCluster({ signal });
  await loadPods(cluster, samplePods(count, options), { signal });
  return cluster;
}

/** Has every contender and peer sync a cluster's pods, and prints the costs. */
export async function syncTable(title: string, kubeconfig: string, { runs, peers }: BenchOptions): Promise<void> {
  const contenders = new Map<string, () => Promise<SyncCost>>();
  for (const contender of ["kubeloom", "kubeloom, drop", "client-node"] as const) {
    contenders.set(contender, () => inWorker("sync", { contender, kubeconfig, type: PODS } satisfies SyncJob));
  }
  for (const [name, command] of peers) contenders.set(name, () => runPeer(command, { KUBECONFIG: kubeconfig }));
  progress(`measuring: ${title}`);
  const costs = await compare(runs, contenders);
  const kept = costs.get("kubeloom")!;
  const dropped = costs.get("kubeloom, drop")!;
  report(
    `${title} (${kept.objects} objects; ratios are CPU / retained / peak)`,
    ["Client", "CPU s", "Retained MB", "Peak MB", "Longest stall ms", "Against kubeloom", "Against kubeloom, drop"],
    [...costs].map(([name, cost]) => [
      name,
      cost.cpuSeconds,
      cost.retainedBytes / 1e6,
      cost.peakBytes / 1e6,
      cost.longestStallMs ?? "",
      ...[kept, dropped].map((ours) => (name.startsWith("kubeloom") ? "" : ratios(cost, ours))),
    ]),
  );
}
