import { WorkQueue } from "@kubeloom/workqueue";
import { median } from "../measure.ts";
import { inWorker, runPeer } from "../processes.ts";
import { report } from "../report.ts";
import { scaled, type BenchOptions } from "../scenario.ts";

interface Job {
  readonly keys: number;
  readonly total: number;
  readonly handler: "sync" | "async";
  readonly delayed?: boolean;
}

interface Rate {
  readonly keysPerSecond: number;
}

/** Adds every key, works them all off, and repeats. */
export async function worker({ keys: count, total, handler, delayed }: Job): Promise<Rate> {
  const keys = Array.from({ length: count }, (_, at) => `team-${at % 100}/web-${at}`);
  const queue = new WorkQueue<string>();
  let done = 0;
  const work = (): void => {
    done++;
  };
  const running = queue.run(handler === "sync" ? work : async () => work());
  const startedAt = performance.now();
  while (done < total) {
    if (delayed) keys.forEach((key, at) => queue.add(key, { delayMs: 60_000 + ((at * 7919) % 60_000) }));
    for (const key of keys) queue.add(key);
    await queue.idle();
  }
  const keysPerSecond = (1000 * done) / (performance.now() - startedAt);
  await Promise.all([queue.stop(), running]);
  return { keysPerSecond };
}

export async function run({ runs, scale, peers }: BenchOptions): Promise<void> {
  const total = scaled(5e6, scale);
  const ours = (job: Job) => (): Promise<Rate> => inWorker("queue", job);
  const contenders: [string, () => Promise<Rate>][] = [
    ["10,000 keys, synchronous handler", ours({ keys: 10_000, total, handler: "sync" })],
    ["10,000 keys, async handler", ours({ keys: 10_000, total, handler: "async" })],
    ["100,000 keys, async handler", ours({ keys: 100_000, total, handler: "async" })],
    ["One hot key, async handler", ours({ keys: 1, total: total / 5, handler: "async" })],
    ["100,000 keys, each delayed first", ours({ keys: 100_000, total: total / 5, handler: "async", delayed: true })],
    ...[...peers].map(([name, command]): [string, () => Promise<Rate>] => [
      `${name}, 10,000 keys`,
      () => runPeer(command),
    ]),
  ];
  const rows = [];
  for (const [name, measure] of contenders) {
    const rates = [];
    for (let made = 0; made < runs; made++) rates.push((await measure()).keysPerSecond);
    rows.push([name, median(rates) / 1e6]);
  }
  report("Work queue", ["Job", "Million keys/s"], rows);
}
