#!/usr/bin/env node
import { readFile } from "node:fs/promises";
import { parseArgs } from "node:util";
import { connect, type KubeconfigOptions } from "@kubeloom/client";
import { integerFlag, runCommand } from "@kubeloom/command";
import type { KindName } from "@kubeloom/multicluster";
import { missingCrds } from "./hub/missing-crds.ts";
import { toYaml } from "./yaml.ts";

const DEFAULT_KINDS =
  "v1/Pod,v1/Service,v1/Node,v1/Namespace,apps/v1/Deployment,apps/v1/StatefulSet,apps/v1/DaemonSet,batch/v1/Job,batch/v1/CronJob,networking.k8s.io/v1/Ingress";

const HELP = `Usage: fleet-search [options]             search the clusters that a hub registers
       fleet-search --contexts [options]  search a kubeconfig's clusters, with no hub
       fleet-search crds [options]        print the CRDs that the hub lacks

Options:
  --kubeconfig PATH            the default is KUBECONFIG, ~/.kube/config, or the pod's account
  --context NAME               the hub's context; with --contexts, one to search (may be repeated)
  --kinds LIST                 with --contexts, what to search, as in v1/Pod,apps/v1/Deployment
                               (workloads, Services, Ingresses, Nodes and Namespaces)
  --port N                     the port of the page and the API; 0 takes a free one (8080)
  --bind-address ADDRESS       any but a loopback address needs TLS (127.0.0.1)
  --tls-cert-file PATH         serve HTTPS, and authorise every caller on the hub
  --tls-private-key-file PATH
  --leader-elect               all replicas serve, and one writes status and OpenSearch
  --namespace NAME             where on the hub to keep the Lease and a ConfigMap (the context's)
  -h, --help`;

function parseKinds(list: string): KindName[] {
  return list.split(",").map((entry) => {
    const [, apiVersion, kind] = /^((?:[\w.-]+\/)?v\w+)\/([A-Z]\w*)$/.exec(entry.trim()) ?? [];
    if (!apiVersion || !kind)
      throw new Error(`--kinds takes names such as v1/Pod or apps/v1/Deployment, not "${entry}".`);
    return { apiVersion, kind };
  });
}

async function printMissingCrds(hub: KubeconfigOptions, signal: AbortSignal): Promise<void> {
  const client = await connect(hub);
  const missing = await missingCrds(client, signal).finally(() => client.close());
  if (missing.length === 0) console.error("The hub serves Clusters and ResourceRegistries already.");
  process.stdout.write(missing.map(toYaml).join("---\n"));
}

await runCommand("fleet-search", async (signal) => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      kubeconfig: { type: "string" },
      context: { type: "string", multiple: true },
      contexts: { type: "boolean" },
      kinds: { type: "string" },
      port: { type: "string" },
      "bind-address": { type: "string" },
      "tls-cert-file": { type: "string" },
      "tls-private-key-file": { type: "string" },
      "leader-elect": { type: "boolean" },
      namespace: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(HELP);
  const command = positionals.join(" ");
  if (command === "crds")
    return printMissingCrds({ kubeconfig: values.kubeconfig, context: values.context?.[0] }, signal);
  if (command) {
    const hint = values.contexts ? "To pick contexts, repeat --context NAME." : "See --help.";
    throw new Error(`There is no command "${command}". ${hint}`);
  }
  const { contexts, context, kinds, "tls-cert-file": certFile, "tls-private-key-file": keyFile } = values;
  if (contexts && (values["leader-elect"] || values.namespace))
    throw new Error("--leader-elect and --namespace are about a hub, and --contexts has none.");
  if (!contexts && kinds !== undefined)
    throw new Error("--kinds needs --contexts. On a hub, ResourceRegistries name the kinds.");
  if (!contexts && context?.[1]) throw new Error("A hub has one --context. To search several, add --contexts.");
  if (!certFile !== !keyFile) throw new Error("Give both --tls-cert-file and --tls-private-key-file.");
  const options = {
    kubeconfig: values.kubeconfig,
    context: context?.[0],
    contexts: contexts ? { names: context, kinds: parseKinds(kinds ?? DEFAULT_KINDS) } : undefined,
    host: values["bind-address"],
    port: integerFlag("port", values.port, { max: 65_535 }) ?? 8080,
    tls: certFile ? { cert: await readFile(certFile, "utf8"), key: await readFile(keyFile!, "utf8") } : undefined,
    leaderElect: values["leader-elect"],
    namespace: values.namespace,
  };

  const [{ pino }, { startFleetSearch }] = await Promise.all([import("pino"), import("./fleet-search.ts")]);
  const logger = pino({ base: undefined }, process.stderr);
  const search = await startFleetSearch({ ...options, logger, signal });
  console.log(`Searching at ${search.url}`);
  await search.done;
});
