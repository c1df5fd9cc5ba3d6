#!/usr/bin/env node
import { parseArgs } from "node:util";
import { integerFlag, runCommand } from "@kubeloom/command";
import { pino } from "pino";
import { EXPORT_NAME, KCP_MANIFESTS } from "./api.ts";
import { run } from "./run.ts";

const HELP = `Usage: workspace-controller [options]

Reconciles Notes in every kcp workspace that binds their APIExport. Each gets a
ConfigMap, and a status that lists the workspace's other notes on its topic.

Options:
  --kubeconfig PATH      leads to the workspace that has the APIExportEndpointSlice
  --context NAME         the kubeconfig's context (the current one)
  --endpoint-slice NAME  the slice to follow (${EXPORT_NAME})
  --concurrency N        notes reconciled at once (8)
  --leader-elect         reconcile only while holding a Lease in that workspace
  --port N               serve /healthz, /readyz and /metrics (none)
  --stand-in             start a local stand-in for kcp with sample notes, and run on that
  --print-manifests      print the APIResourceSchema and APIExport for kubectl apply, and exit
  -h, --help             print this`;

await runCommand("workspace-controller", async (signal) => {
  const { values } = parseArgs({
    options: {
      kubeconfig: { type: "string" },
      context: { type: "string" },
      "endpoint-slice": { type: "string" },
      concurrency: { type: "string" },
      "leader-elect": { type: "boolean", default: false },
      port: { type: "string" },
      "stand-in": { type: "boolean" },
      "print-manifests": { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return console.log(HELP);
  if (values["print-manifests"]) return console.log(JSON.stringify(KCP_MANIFESTS, undefined, 2));
  const options = {
    kubeconfig: values.kubeconfig,
    context: values.context,
    endpointSlice: values["endpoint-slice"] ?? EXPORT_NAME,
    concurrency: integerFlag("concurrency", values.concurrency, { min: 1, max: 1000 }) ?? 8,
    leaderElect: values["leader-elect"],
    port: integerFlag("port", values.port, { max: 65_535 }),
    logger: pino({ base: null }),
    signal,
  };
  if (!values["stand-in"]) return run(options);
  const clash = (["kubeconfig", "context", "endpoint-slice"] as const).find((flag) => values[flag] !== undefined);
  if (clash) throw new Error(`--stand-in brings its own servers, so it takes no --${clash}.`);
  const { startStandIn } = await import("./stand-in.ts");
  const kcp = await startStandIn(options.logger);
  await run({ ...options, kubeconfig: kcp.kubeconfig }).finally(() => kcp.stop());
});
