#!/usr/bin/env node
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { integerFlag, runCommand } from "@kubeloom/command";
import { peerOf } from "./peers.ts";
import { SCENARIOS } from "./scenarios/index.ts";

const HELP = `Usage: kubeloom-bench [scenario...] [options]

Scenarios (the default is sync):
${Object.entries(SCENARIOS)
  .map(([name, { about }]) => `  ${name.padEnd(14)}${about}`)
  .join("\n")}

Options:
  --runs N             measurements for each median (3)
  --scale X            multiplies the sizes (1)
  --seed N             picks the generated data (1)
  --peer NAME          client-go or kube-rs, which is built first; may be repeated
  --peer NAME=COMMAND  a peer of your own
  --kubeconfig PATH    for sync: measure on this cluster's pods, and write nothing to it`;

await runCommand("kubeloom-bench", async (signal) => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      runs: { type: "string" },
      scale: { type: "string", default: "1" },
      seed: { type: "string" },
      peer: { type: "string", multiple: true, default: [] },
      kubeconfig: { type: "string" },
      worker: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(HELP);
  const scenarios = (positionals.length > 0 ? positionals : ["sync"]).map((name) => {
    if (!Object.hasOwn(SCENARIOS, name)) throw new Error(`There is no scenario "${name}". See --help.`);
    return SCENARIOS[name]!;
  });
  if (values.worker !== undefined) {
    const scenario = await scenarios[0]!.load();
    const result = await scenario.worker?.(JSON.parse(values.worker) as never);
    // It exits outright, since a peer library may leave timers behind.
    process.stdout.write(`${JSON.stringify(result)}\n`, () => process.exit(0));
    return;
  }
  const scale = Number(values.scale);
  if (Number.isNaN(scale) || scale <= 0) throw new Error(`--scale must be a number above 0, not "${values.scale}".`);
  const peers = new Map(values.peer.map(peerOf));
  const runs = integerFlag("runs", values.runs, { min: 1 }) ?? 3;
  const seed = integerFlag("seed", values.seed) ?? 1;
  console.log(
    `Node ${process.version}, ${cpus().length} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB`,
  );
  for (const { load } of scenarios) {
    const scenario = await load();
    await scenario.run({ runs, scale, seed, peers, kubeconfig: values.kubeconfig, signal });
  }
});
