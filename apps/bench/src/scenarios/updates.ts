import { PODS, TRIMS } from "../pods/contenders.ts";
import { replayUpdates } from "../pods/recorded-updates.ts";
import { clusterWithPods, entrantsFor, race } from "../pods/sync-table.ts";
import { progress, report } from "../report.ts";
import { scaled, type BenchOptions } from "../scenario.ts";

export async function run({ runs, scale, seed, peers, signal }: BenchOptions): Promise<void> {
  const pods = scaled(10_000, scale);
  const updates = scaled(30_000, scale);
  const cluster = await clusterWithPods(pods, { seed }, signal);
  progress(`recording ${updates} updates`);
  const replay = await replayUpdates(cluster, updates);
  await cluster.halt();
  const entrants = entrantsFor({ kubeconfig: replay.kubeconfig, type: PODS, updates: true }, TRIMS, peers);
  report(
    `${updates} status updates to ${pods} pods, replayed`,
    ["Client", "CPU µs for each", "Against kubeloom, trimmed alike"],
    (await race(entrants, runs)).map(({ name, cost, ours }) => [
      name,
      (cost.cpuSeconds * 1e6) / updates,
      cost === ours ? "" : `${(cost.cpuSeconds / ours.cpuSeconds).toFixed(1)}x`,
    ]),
  );
  await replay[Symbol.asyncDispose]();
  await cluster.stop();
}
