import { sleep } from "@kubeloom/client/internal";
import { cpuSeconds, retainedBytes } from "../../measure.ts";
import { progress, report, type Cell } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { MB, POD, PODS, withBed } from "./bed.ts";

const ROUNDS = 20;
/** Some ten seconds after a load ends, V8 compacts its heap once. That falls in the first window. */
const IDLE_SECONDS = [15, 10];

function sockets(): number {
  return process.getActiveResourcesInfo().filter((type) => type.startsWith("TCPSocket")).length;
}

export function run(options: BenchOptions): Promise<void> {
  return withBed(options, async ({ names, pods, register, until }) => {
    const rows: Cell[][] = [];
    const leave = async (): Promise<void> => {
      await register("pods", ["none"], POD);
      await until(0, 0);
    };
    progress(`${ROUNDS} rounds of joining and leaving`);
    const some = names.slice(0, names.length / 4);
    const { namespace } = pods[0]!.metadata;
    const inNamespace = pods.filter(({ metadata }) => metadata.namespace === namespace).length;
    const after: string[] = [];
    for (let round = 1; round <= ROUNDS; round++) {
      await register("pods", some, { ...POD, namespace });
      await until(some.length, some.length * inNamespace);
      await leave();
      if (round % 5 === 0) after.push(`${((await retainedBytes()) / MB).toFixed(2)} (${sockets()})`);
    }
    rows.push([
      `MB retained (open sockets) after 5, 10, 15 and 20 rounds of ${some.length} clusters`,
      after.join(", "),
    ]);

    progress("empty members");
    const bare = await retainedBytes();
    const bareResident = process.memoryUsage.rss();
    await register("pods", names, { ...POD, namespace: "probe" });
    await until(names.length, 0);
    rows.push(["MB retained for each empty member", ((await retainedBytes()) - bare) / MB / names.length]);
    rows.push(["MB resident for each empty member", (process.memoryUsage.rss() - bareResident) / MB / names.length]);
    await leave();

    progress("idle");
    await register("pods", names, POD);
    await until(names.length, names.length * PODS);
    rows.push([`MB retained with ${names.length * PODS} pods`, ((await retainedBytes()) - bare) / MB]);
    for (const [at, seconds] of IDLE_SECONDS.entries()) {
      const cpu = cpuSeconds();
      await sleep(seconds * 1000, options.signal);
      const window = at === 0 ? `the ${seconds} s after the sync` : `the next ${seconds} s`;
      rows.push([`Idle CPU in ${window}, % of one core`, ((cpuSeconds() - cpu) / seconds) * 100]);
    }
    report("fleet-search: the cost of members", ["Measure", "Result"], rows);
  });
}
