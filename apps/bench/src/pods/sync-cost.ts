import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { ResolvedName } from "@kubeloom/client";
import { cpuSecondsOf, median, peakBytes, retainedBytes, stopwatch } from "../measure.ts";
import { prepare, type ContenderName, type Trim } from "./contenders.ts";

/** What a contender prints, external peers too. */
export interface SyncCost {
  /** From the informer's start until it has synced. */
  readonly seconds: number;
  readonly cpuSeconds: number;
  /** How much the heap grew, after a full collection. */
  readonly retainedBytes: number;
  /** Of the whole process. */
  readonly peakBytes: number;
  readonly objects: number;
  readonly longestStallMs?: number | undefined;
  /** Of the API server and etcd, while the contender ran. */
  readonly serverCpuSeconds?: number | undefined;
}

export interface SyncJob {
  readonly contender: ContenderName;
  readonly kubeconfig: string;
  readonly type: ResolvedName;
  /** One informer for each. The default is one for all. */
  readonly namespaces?: readonly string[] | undefined;
  readonly trim?: Trim | undefined;
  /** Measures a replay of updates instead, which ends with a delete. */
  readonly updates?: boolean | undefined;
}

export async function measureSync(job: SyncJob): Promise<SyncCost> {
  const { contender, kubeconfig, type, namespaces, trim } = job;
  const start = await prepare(contender, kubeconfig, trim);
  const deleted = Promise.withResolvers<void>();
  const onEvent = (change: string): void => {
    if (change === "delete") deleted.resolve();
  };
  const heapBefore = await retainedBytes();
  const delays = monitorEventLoopDelay({ resolution: 10 });
  delays.enable();
  let elapsed = stopwatch();
  const informers = (namespaces ?? [undefined]).map((namespace) => start(type, onEvent, namespace));
  await Promise.all(informers.map(({ synced }) => synced));
  if (job.updates) {
    const control = await (await import("@kubeloom/client")).connect({ kubeconfig });
    elapsed = stopwatch();
    await Promise.all([control.text("/updates", { method: "POST" }), deleted.promise]);
  }
  const cost = { ...elapsed(), peakBytes: peakBytes() };
  await sleep(20);
  delays.disable();
  return {
    ...cost,
    retainedBytes: (await retainedBytes()) - heapBefore,
    objects: informers.reduce((sum, informer) => sum + informer.size(), 0),
    // The histogram holds the time between two samples.
    longestStallMs: Math.max(0, delays.max / 1e6 - 10),
  };
}

/** The processes that a server consists of. */
export interface Server {
  readonly pid: number | undefined;
  readonly etcd: { readonly pid: number | undefined };
}

async function withServerCpu(server: Server | undefined, measure: () => Promise<SyncCost>): Promise<SyncCost> {
  if (!server) return measure();
  const used = (): number => cpuSecondsOf(server.pid) + cpuSecondsOf(server.etcd.pid);
  const before = used();
  const cost = await measure();
  return { ...cost, serverCpuSeconds: used() - before };
}

/** Runs the contenders in turn, `runs` times over, and takes the medians. All must have cached the same objects. */
export async function compare(
  runs: number,
  contenders: ReadonlyMap<string, () => Promise<SyncCost>>,
  server?: Server,
): Promise<Map<string, SyncCost>> {
  const samples = new Map<string, SyncCost[]>();
  for (let run = 0; run < runs; run++) {
    for (const [name, measure] of contenders)
      samples.set(name, [...(samples.get(name) ?? []), await withServerCpu(server, measure)]);
  }
  const counts = new Set([...samples.values()].flat().map(({ objects }) => objects));
  if (counts.size > 1)
    throw new Error(`The contenders cached different numbers of objects: ${[...counts].join(", ")}.`);
  return new Map([...samples].map(([name, costs]) => [name, mediansOf(costs)]));
}

/** What was not measured is NaN. */
function mediansOf(costs: readonly SyncCost[]): SyncCost {
  const middle = (field: keyof SyncCost): number => median(costs.map((cost) => cost[field] ?? NaN));
  return {
    seconds: middle("seconds"),
    serverCpuSeconds: middle("serverCpuSeconds"),
    cpuSeconds: middle("cpuSeconds"),
    retainedBytes: middle("retainedBytes"),
    peakBytes: middle("peakBytes"),
    objects: middle("objects"),
    longestStallMs: middle("longestStallMs"),
  };
}

export const COST_COLUMNS = ["Ready s", "Server CPU s", "CPU s", "Retained MB", "Peak MB", "Longest stall ms"];

export function costCells(cost: SyncCost): number[] {
  const { seconds, serverCpuSeconds = NaN, cpuSeconds, longestStallMs = NaN } = cost;
  return [seconds, serverCpuSeconds, cpuSeconds, cost.retainedBytes / 1e6, cost.peakBytes / 1e6, longestStallMs];
}

export const RATIOS = "ready / server / CPU / retained / peak";

/** How many times more `theirs` costs, in the order of `RATIOS`. */
export function ratios(theirs: SyncCost, ours: SyncCost): string {
  const fields = ["seconds", "serverCpuSeconds", "cpuSeconds", "retainedBytes", "peakBytes"] as const;
  const quotients = fields.map((field) => (theirs[field] ?? NaN) / (ours[field] ?? NaN));
  return quotients.map((quotient) => (Number.isFinite(quotient) ? `${quotient.toFixed(1)}x` : "-")).join(" / ");
}
