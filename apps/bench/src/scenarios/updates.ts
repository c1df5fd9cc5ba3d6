import { median } from "../measure.ts";
import { measureChurn, type ChurnJob, type Round } from "../pods/churn.ts";
import { replayPods } from "../pods/replay-server.ts";
import { clusterWithPods } from "../pods/sync-table.ts";
import { inWorker } from "../processes.ts";
import { report } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";

export async function worker(job: ChurnJob): Promise<{ rounds: Round[] }> {
  return { rounds: await measureChurn(job) };
}

export async function run({ runs, scale, seed, signal }: BenchOptions): Promise<void> {
  const cluster = await clusterWithPods(2000 * scale, { seed }, signal);
  const replay = await replayPods(cluster, 20_000 * scale);
  const churn = async (contender: ChurnJob["contender"], times: number, each: number): Promise<Round[]> => {
    const job: ChurnJob = {
      contender,
      kubeconfig: replay.kubeconfig,
      rounds: Array.from({ length: times }, () => each * scale),
    };
    return (await inWorker<{ rounds: Round[] }>("updates", job)).rounds;
  };

  const costs = new Map<string, number>();
  for (const contender of ["kubeloom", "kubeloom, drop", "client-node"] as const) {
    costs.set(contender, median((await churn(contender, runs, 30_000)).map((round) => round.microsecondsPerUpdate)));
  }
  report(
    `Status updates to ${20_000 * scale} replayed pods`,
    ["Client", "CPU µs for each", "client-node uses"],
    [...costs].map(([name, cost]) => [name, cost, `${(costs.get("client-node")! / cost).toFixed(1)}x`]),
  );
  report(
    "Memory under updates",
    ["Updates", "Retained MB"],
    (await churn("kubeloom", 5, 200_000)).map((round, at) => [(at + 1) * 200_000 * scale, round.retainedBytes / 1e6]),
  );
  await replay[Symbol.asyncDispose]();
  await cluster.stop();
}
