import { fileURLToPath } from "node:url";
import { connect } from "@kubeloom/client";
import { convertV1beta1ToV1, CrdController, type V1beta1Crd } from "@kubeloom/crd-controller";
import { startCluster, startProcess, type TestCluster } from "@kubeloom/testing";
import { median } from "../../measure.ts";
import { progress, report } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { crdOf, createCrds } from "./sample-crds.ts";

/** A v1beta1 CRD with so many kilobytes of schema, which its two versions share. */
function oldCrd(kilobytes: number): V1beta1Crd {
  const field = { type: "string", description: "x".repeat(150) };
  const properties = Object.fromEntries(Array.from({ length: 5 * kilobytes }, (_, at) => [`field${at}`, field]));
  const versions = [{ name: "v1", storage: true }, { name: "v2" }];
  const names = { kind: "Thing", plural: "things" };
  return { spec: { group: "example.com", names, versions, validation: { openAPIV3Schema: { properties } } } };
}

/** Runs crd-watch until it has printed what is asked of it. */
async function crdWatch(cluster: TestCluster, args: string[], wanted: RegExp, times: number): Promise<void> {
  const main = fileURLToPath(import.meta.resolve("@kubeloom/crd-watch/main"));
  const child = startProcess(process.execPath, [
    ...process.execArgv,
    main,
    "--kubeconfig",
    cluster.kubeconfig,
    ...args,
  ]);
  await child.until(() => (child.output().match(wanted)?.length ?? 0) >= times);
  await child.stop();
}

/** Milliseconds for each call, on a cluster with `count` CRDs. */
async function timeCalls(cluster: TestCluster, count: number, runs: number): Promise<Map<string, number>> {
  const client = await connect(cluster);
  const crds = new CrdController(client, { version: "v1" });
  const times = new Map<string, number>();
  const time = async (name: string, repeats: number, call: () => unknown): Promise<void> => {
    const samples: number[] = [];
    while (samples.length < runs) {
      const began = performance.now();
      for (let left = repeats; left > 0; left--) await call();
      samples.push((performance.now() - began) / repeats);
    }
    times.set(name, median(samples));
  };
  const old = oldCrd(count);
  const { name } = crdOf(0).metadata;

  await time("convertV1beta1ToV1, 1 kB of schema for each CRD", 100, () => convertV1beta1ToV1(old));
  await time("stop, run, ready", 5, () => {
    crds.stop();
    void crds.run();
    return crds.ready();
  });
  await time("setVersion, ready", 6, () => {
    crds.setVersion(crds.version === "v1" ? "v1beta1" : "v1");
    return crds.ready();
  });
  await time("served.get", 10_000, () => crds.served.get(name));
  await time("served.list", 1000, () => crds.served.list());
  await time("served.subscribe, ready", 20, async () => {
    const subscription = crds.served.subscribe(() => {});
    await subscription.ready();
    subscription.unsubscribe();
  });
  await time("whileServed, until its work has begun and ended", 20, () => {
    const begun = new AbortController();
    return crds.whileServed(name, () => begun.abort(), { signal: begun.signal });
  });
  await client.close();
  await time("crd-watch --once", 1, () => crdWatch(cluster, ["--once"], / Cluster +0$/gm, count));
  await time("crd-watch, until all is synced", 1, () => crdWatch(cluster, [], / synced +thing/g, count));
  return times;
}

export async function run({ scale, runs, signal }: BenchOptions): Promise<void> {
  // The last version that serves both v1 and v1beta1.
  const cluster = await startCluster({ version: "1.21", signal });
  const sizes = [50, 500].map((size) => Math.ceil(size * scale));
  const columns: Map<string, number>[] = [];
  let made = 0;
  for (const size of sizes) {
    progress(`measuring with ${size} CRDs`);
    await createCrds(
      cluster,
      Array.from({ length: size - made }, () => crdOf(made++)),
    );
    columns.push(await timeCalls(cluster, size, runs));
  }
  const rows = [...columns[0]!.keys()].map((name) => [name, ...columns.map((column) => column.get(name)!)]);
  report("Milliseconds for each call, on Kubernetes 1.21", ["Call", ...sizes.map((size) => `${size} CRDs`)], rows);
  await cluster.stop();
}
