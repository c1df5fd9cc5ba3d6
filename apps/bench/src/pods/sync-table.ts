import { loadPods, samplePods, startCluster, type SamplePodOptions, type TestCluster } from "@kubeloom/testing";
import { inWorker, runPeer } from "../processes.ts";
import { progress, report } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";
import { PODS, TRIMS, type ContenderName, type Trim } from "./contenders.ts";
import {
  compare,
  COST_COLUMNS,
  costCells,
  RATIOS,
  ratios,
  type Server,
  type SyncCost,
  type SyncJob,
} from "./sync-cost.ts";

export async function clusterWithPods(
  count: number,
  options: SamplePodOptions,
  signal: AbortSignal,
): Promise<TestCluster> {
  progress(`loading ${count} pods`);
  const cluster = await startCluster({ signal });
  await loadPods(cluster, samplePods(count, options), { signal });
  // So that no contender pays for collecting what the loading left behind.
  await cluster.restart();
  progress(`etcd is ${cluster.etcd.version}`);
  return cluster;
}

/** One library, with one trim. */
export interface Entrant {
  readonly name: string;
  readonly trim: Trim;
  readonly measure: () => Promise<SyncCost>;
}

function entrant(library: string, trim: Trim, measure: Entrant["measure"]): Entrant {
  return { name: trim === "none" ? library : `${library}, ${trim}`, trim, measure };
}

/** kubeloom and client-go come once for each trim. The others cannot trim. */
export function entrantsFor(
  job: Omit<SyncJob, "contender">,
  trims: readonly Trim[],
  peers: BenchOptions["peers"],
): Entrant[] {
  const ofNode = (contender: ContenderName, trim: Trim): Entrant =>
    entrant(contender, trim, () => inWorker("sync", { ...job, contender, trim } satisfies SyncJob));
  const ofPeer = (name: string, command: string, trim: Trim): Entrant =>
    entrant(name, trim, () => runPeer(command, { KUBECONFIG: job.kubeconfig, JOB: JSON.stringify({ ...job, trim }) }));
  return [
    ...trims.map((trim) => ofNode("kubeloom", trim)),
    ofNode("kubeloom, JSON", "none"),
    ...[...peers].flatMap(([name, command]) =>
      (name === "client-go" ? trims : ["none" as const]).map((trim) => ofPeer(name, command, trim)),
    ),
    ofNode("client-node", "none"),
  ];
}

/** Each entrant's cost, beside that of kubeloom with the same trim. */
export async function race(
  entrants: readonly Entrant[],
  runs: number,
  server?: Server,
): Promise<{ name: string; cost: SyncCost; ours: SyncCost }[]> {
  const costs = await compare(runs, new Map(entrants.map(({ name, measure }) => [name, measure])), server);
  return entrants.map(({ name, trim }) => {
    const ours = entrants.find((each) => each.trim === trim)!;
    return { name, cost: costs.get(name)!, ours: costs.get(ours.name)! };
  });
}

/** Has the entrants sync in turn, and prints the costs. */
export async function syncTable(
  title: string,
  entrants: readonly Entrant[],
  runs: number,
  server?: Server,
): Promise<void> {
  progress(`measuring: ${title}`);
  const results = await race(entrants, runs, server);
  report(
    `${title} (${results[0]!.cost.objects} objects)`,
    ["Client", ...COST_COLUMNS, `Against kubeloom, trimmed alike (${RATIOS})`],
    results.map(({ name, cost, ours }) => [name, ...costCells(cost), cost === ours ? "" : ratios(cost, ours)]),
  );
}

export function podTable(
  title: string,
  kubeconfig: string,
  { runs, peers }: BenchOptions,
  server?: Server,
): Promise<void> {
  return syncTable(title, entrantsFor({ kubeconfig, type: PODS }, TRIMS, peers), runs, server);
}
