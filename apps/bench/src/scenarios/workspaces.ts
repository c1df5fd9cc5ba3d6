import { median } from "../measure.ts";
import { inWorker } from "../processes.ts";
import { progress, report } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";
import { reportController } from "./workspaces/controller.ts";
import { cacheCosts, providerCosts, type Costs, type CostsInput } from "./workspaces/costs.ts";
import { OBJECTS, startGeneratedShard } from "./workspaces/server.ts";

const TITLES = {
  cache: "WildcardCache, with one scoped subscriber for each cluster",
  provider: "WorkspaceProvider, with one subscriber to its feed",
};

export function worker(input: CostsInput): Promise<Costs> {
  return input.subject === "cache" ? cacheCosts(input) : providerCosts(input);
}

async function measure(subject: CostsInput["subject"], clusters: number, options: BenchOptions): Promise<Costs> {
  const { seed, scale } = options;
  const shard = await startGeneratedShard(clusters, seed);
  try {
    const operations = Math.ceil(20_000 * Math.min(scale, 1));
    const input: CostsInput = { subject, url: shard.url, ca: shard.ca, clusters, operations, seed };
    return { ...(await inWorker<Costs>("workspaces", input)), Watches: shard.watches };
  } finally {
    await shard.stop();
  }
}

export async function run(options: BenchOptions): Promise<void> {
  const sizes = [10, ...[1000, 10_000].map((size) => Math.max(10, Math.round(size * options.scale)))];
  for (const subject of ["cache", "provider"] as const) {
    const results = sizes.map((): Costs[] => []);
    for (let run = 1; run <= options.runs; run++) {
      progress(`${subject}, run ${run}`);
      for (const [at, clusters] of sizes.entries()) {
        options.signal.throwIfAborted();
        results[at]!.push(await measure(subject, clusters, options));
      }
    }
    const rows = Object.keys(results[0]![0]!).map((label) => {
      const costs = results.map((runs) => median(runs.map((each) => each[label]!)));
      // Ten views are too few to weigh against the noise of a heap.
      const first = label.endsWith("bytes") ? "" : costs[0]!;
      return [label, first, ...costs.slice(1), label.includes("µs") ? costs.at(-1)! / costs[0]! : ""];
    });
    const columns = sizes.map((size) => `${size.toLocaleString("en-US")} clusters`);
    report(`${TITLES[subject]} (${OBJECTS} objects each)`, ["Client CPU and memory", ...columns, "Last / first"], rows);
  }
  await reportController(options);
}
