#!/usr/bin/env node
import { readFile } from "node:fs/promises";
import { integerFlag, runCommand } from "@kubeloom/command";
import type { KindName } from "@kubeloom/multicluster";
import { createProgram, runProgram } from "@kubeloom/command/program";
import { InvalidArgumentError } from "commander";
import type { FleetSearchOptions } from "./fleet-search.ts";

const DEFAULT_KINDS =
  "v1/Pod,v1/Service,v1/Node,v1/Namespace,apps/v1/Deployment,apps/v1/StatefulSet,apps/v1/DaemonSet,batch/v1/Job,batch/v1/CronJob,networking.k8s.io/v1/Ingress";

interface Flags {
  readonly kubeconfig?: string;
  readonly context?: readonly string[];
  readonly contexts?: true;
  readonly kinds?: string;
  readonly port?: string;
  readonly bindAddress?: string;
  readonly tlsCertFile?: string;
  readonly tlsPrivateKeyFile?: string;
  readonly leaderElect?: true;
  readonly namespace?: string;
}

/** commander takes whatever follows a flag as its value, so `--namespace --leader-elect` would lose a flag. */
function single(value: string): string {
  if (value.startsWith("--")) throw new InvalidArgumentError("The flag needs a value.");
  return value;
}

function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, single(value)];
}

function parseKinds(list: string): KindName[] {
  return list.split(",").map((entry) => {
    const [, apiVersion, kind] = /^((?:[\w.-]+\/)?v\w+)\/([A-Z]\w*)$/.exec(entry.trim()) ?? [];
    if (!apiVersion || !kind)
      throw new Error(`--kinds takes names such as v1/Pod or apps/v1/Deployment, not "${entry}".`);
    return { apiVersion, kind };
  });
}

async function readTls({ tlsCertFile, tlsPrivateKeyFile }: Flags): Promise<FleetSearchOptions["tls"]> {
  if (!tlsCertFile && !tlsPrivateKeyFile) return undefined;
  if (!tlsCertFile || !tlsPrivateKeyFile) throw new Error("Give both --tls-cert-file and --tls-private-key-file.");
  return { cert: await readFile(tlsCertFile, "utf8"), key: await readFile(tlsPrivateKeyFile, "utf8") };
}

async function optionsOf(flags: Flags): Promise<FleetSearchOptions> {
  const { kubeconfig, contexts, context, kinds, leaderElect, namespace } = flags;
  if (contexts && (leaderElect || namespace))
    throw new Error("--leader-elect and --namespace are about a hub, and --contexts has none.");
  if (!contexts && kinds !== undefined)
    throw new Error("--kinds needs --contexts. On a hub, ResourceRegistries name the kinds.");
  if (!contexts && context?.[1]) throw new Error("A hub has one --context. To search several, add --contexts.");
  return {
    kubeconfig,
    context: context?.[0],
    contexts: contexts ? { names: context, kinds: parseKinds(kinds ?? DEFAULT_KINDS) } : undefined,
    host: flags.bindAddress,
    port: integerFlag("port", flags.port, { max: 65_535 }) ?? 8080,
    tls: await readTls(flags),
    leaderElect,
    namespace,
  };
}

// Each command imports what it needs when it runs, so that --help is quick.

async function serve(flags: Flags, signal: AbortSignal): Promise<void> {
  const options = await optionsOf(flags);
  const { pino } = await import("pino");
  const { startFleetSearch } = await import("./fleet-search.ts");
  const logger = pino({ base: undefined }, process.stderr);
  const search = await startFleetSearch({ ...options, logger, signal });
  console.log(`Searching at ${search.url}`);
  await search.done;
}

async function printMissingCrds({ kubeconfig, context }: Flags, signal: AbortSignal): Promise<void> {
  const { connect } = await import("@kubeloom/client");
  const { missingCrds } = await import("./hub/missing-crds.ts");
  const { toYaml } = await import("./yaml.ts");
  const client = await connect({ kubeconfig, context: context?.[0] });
  const missing = await missingCrds(client, signal).finally(() => client.close());
  if (missing.length === 0) console.error("The hub serves Clusters and ResourceRegistries already.");
  process.stdout.write(missing.map(toYaml).join("---\n"));
}

await runCommand("fleet-search", async (signal) => {
  const program = createProgram("fleet-search")
    .description("With no command, it searches the clusters that a hub registers, or those of a kubeconfig.")
    .option("--kubeconfig <PATH>", "the default is KUBECONFIG, ~/.kube/config, or the pod's account", single)
    .option("--contexts", "search the kubeconfig's clusters, with no hub")
    .option("--context <NAME>", "the hub's context; with --contexts, one to search (may be repeated)", repeated)
    .option(
      "--kinds <LIST>",
      "with --contexts, what to search, as in v1/Pod,apps/v1/Deployment (workloads, Services, Ingresses, Nodes and Namespaces)",
      single,
    )
    .option("--port <N>", "the port of the page and the API; 0 takes a free one (8080)", single)
    .option("--bind-address <ADDRESS>", "any but a loopback address needs TLS (127.0.0.1)", single)
    .option("--tls-cert-file <PATH>", "serve HTTPS, and authorise every caller on the hub", single)
    .option("--tls-private-key-file <PATH>", "the key of that certificate", single)
    .option("--leader-elect", "all replicas serve, and one writes status and OpenSearch")
    .option("--namespace <NAME>", "where on the hub to keep the Lease and a ConfigMap (the context's)", single);

  program
    .command("crds")
    .description("print the CRDs that the hub lacks; --kubeconfig and --context name the hub")
    .action(() => printMissingCrds(program.opts(), signal));

  program.allowExcessArguments().action((flags: Flags) => {
    if (program.args.length === 0) return serve(flags, signal);
    const hint = flags.contexts ? "To pick contexts, repeat --context NAME." : "See --help.";
    throw new Error(`There is no command "${program.args.join(" ")}". ${hint}`);
  });

  await runProgram(program, process.argv.slice(2));
});
