import type { BenchOptions } from "../scenario.ts";

export { measureSync as worker } from "../pods/sync-cost.ts";

export async function run(options: BenchOptions): Promise<void> {
  // Not at the top, so that a worker's memory does not hold the test servers' code.
  const { clusterWithPods, syncTable } = await import("../pods/sync-table.ts");
  if (options.kubeconfig) return syncTable("Pods", options.kubeconfig, options);
  const cluster = await clusterWithPods(20_000 * options.scale, { seed: options.seed }, options.signal);
  await syncTable("Pods", cluster.kubeconfig, options);
  // With etcd 3.4, only a server with no watch cache can stream a list.
  await cluster.restart({ watchCache: false });
  await syncTable("Pods from a server that streams lists", cluster.kubeconfig, options);
  await cluster.stop();
}
