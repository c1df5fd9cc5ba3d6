#!/usr/bin/env node
import { parseArgs } from "node:util";
import { connect, pathSegment } from "@kubeloom/client";
import { integerFlag, runCommand } from "@kubeloom/command";
import { CrdController, type CrdApiVersion } from "@kubeloom/crd-controller";
import { formatLabelSelector } from "@kubeloom/indexer/internal";
import { filterOf } from "./filter.ts";
import { follow } from "./follow.ts";
import { inventory } from "./inventory.ts";
import { firstSync } from "./objects.ts";
import { formatNamed } from "./output.ts";

const HELP = `Usage: crd-watch [pattern...] [options]

Watches a cluster's custom resources as their CRDs come, change and go. It only reads.

A pattern is a plural, singular, kind or short name, with or without its group, or a category. * stands for any
text, as in '*.cert-manager.io'. The default is every custom resource.

Options:
  --exclude PATTERN       leave these out; may be repeated
  -n, --namespace NAME    only this namespace, for kinds that have one (all)
  -l, --selector LABELS   only objects with these labels
  -o, --output FORMAT     table or json, one object to a line (table)
  --once                  print an inventory with counts, and exit: with 1 if a kind could not be counted
  --timeout SECONDS       how long to wait for the CRDs at the start, and with --once for the counts (30)
  --crd-version VERSION   read CRDs through v1 or v1beta1 while that is served (the server's best)
  --kubeconfig PATH       ($KUBECONFIG, ~/.kube/config, or the pod's service account)
  --context NAME          (the current one)
  -h, --help`;

function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

await runCommand("crd-watch", async (signal) => {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      exclude: { type: "string", multiple: true, default: [] },
      namespace: { type: "string", short: "n" },
      selector: { type: "string", short: "l", default: "" },
      output: { type: "string", short: "o", default: "table" },
      once: { type: "boolean" },
      timeout: { type: "string" },
      "crd-version": { type: "string" },
      kubeconfig: { type: "string" },
      context: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return print(HELP);
  const { namespace, kubeconfig, context } = values;
  const format = formatNamed(values.output);
  const filter = filterOf(positionals, values.exclude);
  const seconds = integerFlag("timeout", values.timeout, { min: 1, max: 86_400 }) ?? 30;
  if (namespace !== undefined) pathSegment(namespace, "namespace");
  const selection = { namespace, labelSelector: formatLabelSelector(values.selector) };

  const client = await connect({ kubeconfig, context, signal });
  try {
    const version = values["crd-version"] as CrdApiVersion | undefined;
    // Failures show in its status, which both modes read.
    const crds = new CrdController(client, { version, managedFields: "drop", schemas: "drop", onError: () => {} });
    const target = { client, crds, filter, selection };
    const running = crds.run({ signal });
    await firstSync(crds, seconds);
    if (!values.once) {
      format.eventHeader.forEach(print);
      follow(target, (event) => print(format.event(event, new Date())));
      return await running;
    }
    const rows = await inventory(target, seconds);
    signal.throwIfAborted();
    format.inventory(rows).forEach(print);
    const failed = rows.filter(({ error }) => error !== undefined).length;
    if (failed > 0) throw new Error(`${failed} of ${rows.length} kinds could not be counted.`);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    await client.close();
  }
});
