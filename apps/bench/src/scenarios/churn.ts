import { measureChurn, type ChurnJob } from "../pods/churn.ts";
import { replayPods } from "../pods/replay-server.ts";
import { clusterWithPods } from "../pods/sync-table.ts";
import { inWorker } from "../processes.ts";
import { report } from "../report.ts";
import { scaled, type BenchOptions } from "../scenario.ts";

export async function worker(job: ChurnJob): Promise<{ retained: number[] }> {
  return { retained: await measureChurn(job) };
}

export async function run({ scale, seed, signal }: BenchOptions): Promise<void> {
  const cluster = await clusterWithPods(scaled(2000, scale), { seed }, signal);
  const replay = await replayPods(cluster, scaled(20_000, scale));
  const job: ChurnJob = { kubeconfig: replay.kubeconfig, rounds: 5, count: scaled(200_000, scale) };
  const { retained } = await inWorker<{ retained: number[] }>("churn", job);
  report(
    "Memory under updates",
    ["Updates", "Retained MB"],
    retained.map((bytes, round) => [(round + 1) * job.count, bytes / 1e6]),
  );
  await replay[Symbol.asyncDispose]();
  await cluster.stop();
}
