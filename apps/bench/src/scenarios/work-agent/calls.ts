import { WORKS } from "@kubeloom/manifest-work";
import { ObjectReader, type ObjectAddress } from "@kubeloom/object-reader";
import { report, type Cell } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { CLUSTER, configMapWork, startOurAgent, withRig, type Rig } from "./rig.ts";

async function timed(step: () => unknown): Promise<number> {
  const start = performance.now();
  await step();
  return performance.now() - start;
}

/** Milliseconds for each step, with one work of this many watched ConfigMaps. */
async function measure(
  { hub, spoke, works, ...rig }: Rig,
  size: number,
  signal: AbortSignal,
): Promise<Record<string, number>> {
  const name = `size-${size}`;
  const key = `${CLUSTER}/${name}`;
  const addresses = Array.from({ length: size }, (_, at): ObjectAddress => ({
    version: "v1",
    resource: "configmaps",
    namespace: "default",
    name: `${name}-${at}`,
  }));
  const { promise: synced, resolve } = Promise.withResolvers<unknown>();
  const reader = new ObjectReader<number>(spoke, { onChange: resolve, signal });
  const readAll = async (): Promise<void> => {
    for (const address of addresses) await reader.get(address);
  };
  const times = {
    "agent: apply the work": await timed(() => rig.deploy([configMapWork(name, size, true)])),
    "agent: apply a change to one manifest": await timed(async () => {
      await hub
        .resource(WORKS)
        .patch(key, [{ op: "replace", path: "/spec/workload/manifests/0/data/value", value: "second" }]);
      await works.until(() => works.get(key)?.status?.conditions?.[0]?.observedGeneration === 2, { signal });
    }),
    "reader: get all from the server": await timed(readAll),
    "reader: register all": await timed(() => addresses.forEach((address, owner) => reader.register(owner, address))),
    "reader: get all from the watch": await synced.then(() => timed(readAll)),
    "reader: unregister all": await timed(() =>
      addresses.forEach((address, owner) => reader.unregister(owner, address)),
    ),
    "agent: delete the work": await timed(async () => {
      await hub.resource(WORKS).delete(key);
      await works.until(() => !works.get(key), { signal });
    }),
  };
  await reader.stop();
  return times;
}

export async function run({ scale, signal }: BenchOptions): Promise<void> {
  const size = Math.ceil(100 * scale);
  const rows = await withRig(undefined, signal, async (rig): Promise<Cell[][]> => {
    const small = await measure(rig, size, signal);
    const large = await measure(rig, 10 * size, signal);
    return Object.keys(small).map((step) => [step, small[step]!, large[step]!]);
  });
  report("One work, at two sizes", ["Step", `${size} objects, ms`, `${10 * size} objects, ms`], rows);
  const commands: Cell[][] = [];
  for (const command of ["--help", "crds hub"])
    commands.push([command, await timed(() => startOurAgent(command.split(" ")).exited)]);
  report("work-agent's commands", ["Command", "ms"], commands);
}
