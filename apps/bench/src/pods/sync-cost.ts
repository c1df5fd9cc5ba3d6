import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { ResolvedName } from "@kubeloom/client";
import { cpuSeconds, median, peakBytes, retainedBytes } from "../measure.ts";
import { prepare, type ContenderName } from "./contenders.ts";

/** What a contender prints, external peers too. */
export interface SyncCost {
  /** From the informer's start until it has synced. */
  readonly cpuSeconds: number;
  /** How much the heap grew, after a full collection. */
  readonly retainedBytes: number;
  /** Of the whole process. */
  readonly peakBytes: number;
  readonly objects: number;
  readonly longestStallMs?: number | undefined;
}

export interface SyncJob {
  readonly contender: ContenderName;
  readonly kubeconfig: string;
  readonly type: ResolvedName;
  /** One informer for each. The default is one for all. */
  readonly namespaces?: readonly string[] | undefined;
}

export async function measureSync({ contender, kubeconfig, type, namespaces }: SyncJob): Promise<SyncCost> {
  const start = await prepare(contender, kubeconfig);
  const heapBefore = await retainedBytes();
  const delays = monitorEventLoopDelay({ resolution: 10 });
  delays.enable();
  const cpuBefore = cpuSeconds();
  const informers = (namespaces ?? [undefined]).map((namespace) => start(type, () => {}, namespace));
  await Promise.all(informers.map(({ synced }) => synced));
  const cost = { cpuSeconds: cpuSeconds() - cpuBefore, peakBytes: peakBytes() };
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

/** Runs the contenders in turn, `runs` times over, and takes the medians. All must have cached the same objects. */
export async function compare(
  runs: number,
  contenders: ReadonlyMap<string, () => Promise<SyncCost>>,
): Promise<Map<string, SyncCost>> {
  const samples = new Map<string, SyncCost[]>();
  for (let run = 0; run < runs; run++) {
    for (const [name, measure] of contenders) samples.set(name, [...(samples.get(name) ?? []), await measure()]);
  }
  const counts = new Set([...samples.values()].flat().map(({ objects }) => objects));
  if (counts.size > 1)
    throw new Error(`The contenders cached different numbers of objects: ${[...counts].join(", ")}.`);
  return new Map(
    [...samples].map(([name, costs]) => {
      const middle = (field: keyof SyncCost): number => median(costs.map((cost) => cost[field] ?? NaN));
      const stall = middle("longestStallMs");
      const cost = {
        cpuSeconds: middle("cpuSeconds"),
        retainedBytes: middle("retainedBytes"),
        peakBytes: middle("peakBytes"),
      };
      return [name, { ...cost, objects: middle("objects"), longestStallMs: Number.isNaN(stall) ? undefined : stall }];
    }),
  );
}

/** How many times more `theirs` costs: in CPU, retained memory and peak memory. */
export function ratios(theirs: SyncCost, ours: SyncCost): string {
  const fields = ["cpuSeconds", "retainedBytes", "peakBytes"] as const;
  return fields.map((field) => `${(theirs[field] / ours[field]).toFixed(1)}x`).join(" / ");
}
