#!/usr/bin/env node
import { parseArgs } from "node:util";
import { runCommand } from "@kubeloom/command";

const HELP = `Usage: kubeloom-demo [pods] [options]

  (no argument)  search a fleet of real control planes, started on this machine
  pods           start one control plane, load 2,000 pods, and show them by node and phase as they change

Options:
  --kubeconfig [PATH]  show the pods of your own cluster instead, and write nothing to it
                       (with no path: $KUBECONFIG or ~/.kube/config)
  --context NAME       the same, for this context of the kubeconfig
  -h, --help

In a terminal it runs until Ctrl-C. Without one it prints the same and exits.`;

await runCommand("kubeloom-demo", async (signal) => {
  // parseArgs has no optional values, so a --kubeconfig that has no path is given an empty one.
  const args = process.argv
    .slice(2)
    .map((arg, at, all) => (arg === "--kubeconfig" && (all[at + 1] ?? "-").startsWith("-") ? `${arg}=` : arg));
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { kubeconfig: { type: "string" }, context: { type: "string" }, help: { type: "boolean", short: "h" } },
  });
  if (values.help) return console.log(HELP);
  const demo = positionals.join(" ");
  if (demo !== "" && demo !== "pods") throw new Error(`There is no demo "${demo}". See --help.`);
  const { kubeconfig, context } = values;
  const own = kubeconfig === undefined && !context ? undefined : { kubeconfig: kubeconfig || undefined, context };
  const options = { signal, interactive: process.stdout.isTTY && process.env.TERM !== "dumb" };
  if (demo === "pods" || own) await (await import("./pods.ts")).podsDemo({ ...options, own });
  else await (await import("./fleet.ts")).fleetDemo(options);
});
