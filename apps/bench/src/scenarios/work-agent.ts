import { median } from "../measure.ts";
import { progress, report, type Cell } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";
import { configMapWork, withRig } from "./work-agent/rig.ts";

/** Each `--peer NAME=COMMAND` starts another agent. It is given the flags that upstream's `work agent` takes. */
export async function run({ runs, scale, peers, signal }: BenchOptions): Promise<void> {
  const count = Math.ceil(500 * scale);
  const works = Array.from({ length: count }, (_, at) => configMapWork(`work-${at}`, 3));
  const rows: Cell[][] = [];
  for (const [name, command] of [["kubeloom", undefined] as const, ...peers]) {
    const results: number[][] = [];
    for (let made = 1; made <= runs; made++) {
      progress(`${name}, run ${made}`);
      const result = await withRig(command, signal, async (rig) => {
        const before = await rig.requests();
        const start = performance.now();
        await rig.deploy(works);
        const seconds = (performance.now() - start) / 1000;
        const after = await rig.requests();
        return [seconds, (after.reads - before.reads) / count, (after.writes - before.writes) / count];
      });
      results.push(result);
    }
    rows.push([name, ...[0, 1, 2].map((column) => median(results.map((result) => result[column]!)))]);
  }
  report(
    `${count} works of three ConfigMaps, until all are Available`,
    ["Agent", "Seconds", "Reads per work", "Writes per work"],
    rows,
  );
}
