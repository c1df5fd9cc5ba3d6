import { sleep } from "@kubeloom/client/internal";
import { seededRandom } from "@kubeloom/testing";
import { percentile } from "../../measure.ts";
import { progress, report } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { CLUSTER, ConfigMap, configMapWork, withRig } from "./rig.ts";

/** Longer than the longest time between two polls of a work. */
const IDLE_MS = 20_000;

export function run({ scale, seed, signal }: BenchOptions): Promise<void> {
  const count = Math.ceil(500 * scale);
  const random = seededRandom(seed);
  return withRig(undefined, signal, async (rig) => {
    const names = Array.from({ length: count }, (_, at) => `work-${at}`);
    await rig.deploy(names.map((name) => configMapWork(name, 2, true)));

    progress("idle");
    const before = await rig.requests();
    await sleep(IDLE_MS, signal);
    const after = await rig.requests();

    const configMaps = rig.spoke.resource(ConfigMap);
    const delays = async (
      write: (key: string) => Promise<unknown>,
      expected: string | undefined,
    ): Promise<number[]> => {
      const found: number[] = [];
      const shuffled = names.map((name) => ({ name, order: random() })).sort((a, b) => a.order - b.order);
      for (const { name } of shuffled) {
        const reported = (): string | undefined =>
          rig.works.get(`${CLUSTER}/${name}`)?.status?.resourceStatus?.manifests?.[0]?.statusFeedback?.values?.[0]
            ?.fieldValue.string;
        const start = performance.now();
        await write(`default/${name}-0`);
        await rig.works.until(() => reported() === expected, { signal });
        found.push(performance.now() - start);
      }
      return [50, 99, 100].map((percent) => percentile(found, percent));
    };
    report(
      `${2 * count} watched objects: from sending a write to the spoke until the hub's status shows it`,
      ["Write", "p50 ms", "p99 ms", "Worst ms"],
      [
        ["change", ...(await delays((key) => configMaps.patch(key, { data: { value: "second" } }), "second"))],
        ["delete", ...(await delays((key) => configMaps.delete(key), undefined))],
      ],
    );
    report(
      `The same agent, idle for ${IDLE_MS / 1000} s`,
      ["Reads", "Writes"],
      [[after.reads - before.reads, after.writes - before.writes]],
    );
  });
}
