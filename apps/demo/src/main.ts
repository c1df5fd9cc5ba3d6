#!/usr/bin/env node
import type { KubeconfigOptions } from "@kubeloom/client";
import { runCommand } from "@kubeloom/command";
import { createProgram, runProgram } from "@kubeloom/command/program";

interface Flags {
  /** True if the flag was given with no path. */
  readonly kubeconfig?: string | true;
  readonly context?: string;
}

const interactive = process.stdout.isTTY && process.env.TERM !== "dumb";

/** The user's own cluster, if the flags name one. */
function ownCluster({ kubeconfig, context }: Flags): KubeconfigOptions | undefined {
  if (kubeconfig === undefined && !context) return undefined;
  const hasPath = kubeconfig !== true && kubeconfig !== "";
  return { kubeconfig: hasPath ? kubeconfig : undefined, context };
}

async function showPods(own: KubeconfigOptions | undefined, signal: AbortSignal): Promise<void> {
  const { podsDemo } = await import("./pods.ts");
  await podsDemo({ signal, interactive, own });
}

async function showFleet(signal: AbortSignal): Promise<void> {
  const { fleetDemo } = await import("./fleet.ts");
  await fleetDemo({ signal, interactive });
}

await runCommand("kubeloom-demo", async (signal) => {
  const program = createProgram("kubeloom-demo")
    .description("With no command, it searches a fleet of real control planes, started on this machine.")
    .option(
      "--kubeconfig [PATH]",
      "show the pods of your own cluster instead, and write nothing to it (with no path: $KUBECONFIG or ~/.kube/config)",
    )
    .option("--context <NAME>", "the same, for this context of the kubeconfig")
    .addHelpText("after", "\nIn a terminal it runs until Ctrl-C. Without one it prints the same and exits.");

  program
    .command("pods")
    .description("start one control plane, load 2,000 pods, and show them by node and phase as they change")
    .action(() => showPods(ownCluster(program.opts()), signal));

  program.allowExcessArguments().action((flags: Flags) => {
    if (program.args.length > 0) throw new Error(`There is no demo "${program.args.join(" ")}". See --help.`);
    const own = ownCluster(flags);
    return own ? showPods(own, signal) : showFleet(signal);
  });

  await runProgram(program, process.argv.slice(2));
});
