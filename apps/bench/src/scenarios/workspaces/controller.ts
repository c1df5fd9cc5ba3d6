import { fileURLToPath } from "node:url";
import { Client } from "@kubeloom/client";
import { defineCrd } from "@kubeloom/schema";
import { inParallel, startKcp, startProcess } from "@kubeloom/testing";
import { progress, report, type Cell } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";

const NOTES = 5;
const EXPORT = "notes.kubeloom.example";
const NOTE = { apiVersion: "kubeloom.example/v1alpha1", kind: "Note", resource: "notes", namespaced: true };
const NOTE_CRD = defineCrd({
  group: "kubeloom.example",
  version: "v1alpha1",
  names: { kind: NOTE.kind, plural: NOTE.resource },
  scope: "Namespaced",
  subresources: { status: {} },
  schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
});

async function measure(workspaces: number): Promise<Cell[]> {
  const kcp = await startKcp({ shards: 2, exportName: EXPORT, crds: [NOTE_CRD], claims: ["configmaps"] });
  const clients = kcp.shards.map(({ url, ca, token }) => new Client({ server: url, ca, token }));
  try {
    await inParallel(Array(workspaces).keys(), async (at) => {
      const name = await kcp.createCluster({ shard: at % 2 });
      await kcp.bind(name);
      const notes = clients[at % 2]!.scoped({ path: `/clusters/${name}` }).resource(NOTE);
      for (let note = 0; note < NOTES; note++)
        await notes.create({ metadata: { namespace: "default", name: `n${note}` }, spec: { topic: "t", text: name } });
    });
    for (const { proxy } of kcp.shards) proxy.requests.length = 0;
    const main = fileURLToPath(import.meta.resolve("@kubeloom/workspace-controller/main"));
    const began = performance.now();
    const app = startProcess(process.execPath, [...process.execArgv, main, "--kubeconfig", kcp.kubeconfig]);
    await app.until(() => app.output().split("Reconciled").length > workspaces * NOTES).finally(() => app.stop());
    const seconds = (performance.now() - began) / 1000;
    const requests = kcp.shards.flatMap(({ proxy }) => proxy.requests);
    const watches = requests.filter(({ isWatch }) => isWatch).length;
    const writes = requests.filter(({ method }) => method !== "GET").length;
    return [workspaces, workspaces * NOTES, seconds, watches, requests.length - watches - writes, writes];
  } finally {
    await Promise.all([...clients.map((client) => client.close()), kcp.stop()]);
  }
}

/** Times the workspace-controller command from its start until every note has its status, once for each size. */
export async function reportController({ scale, signal }: BenchOptions): Promise<void> {
  const rows = [];
  for (const size of [20, 200]) {
    signal.throwIfAborted();
    progress("workspace-controller");
    rows.push(await measure(Math.ceil(size * scale)));
  }
  const header = ["Workspaces", "Notes", "Seconds", "Watches", "Other reads", "Writes"];
  report("workspace-controller on the stand-in, with two shards", header, rows);
}
