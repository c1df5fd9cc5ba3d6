import type { BenchOptions } from "../scenario.ts";

export { measureSync as worker } from "../pods/sync-cost.ts";

export async function run(options: BenchOptions): Promise<void> {
  // Not at the top, so that a worker's memory does not hold the test servers' code.
  const { clusterWithPods, podTable } = await import("../pods/sync-table.ts");
  if (options.kubeconfig) return podTable("Pods", options.kubeconfig, options);
  const cluster = await clusterWithPods(20_000 * options.scale, { seed: options.seed }, options.signal);
  await podTable("Pods", cluster.kubeconfig, options, cluster);
  await cluster.stop();
}
