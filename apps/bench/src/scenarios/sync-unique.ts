import { clusterWithPods, podTable } from "../pods/sync-table.ts";
import type { BenchOptions } from "../scenario.ts";

export async function run(options: BenchOptions): Promise<void> {
  const cluster = await clusterWithPods(
    20_000 * options.scale,
    { seed: options.seed, replicas: "unique" },
    options.signal,
  );
  await podTable("Pods that share no workload", cluster.kubeconfig, options, cluster);
  await cluster.stop();
}
