import { execFileSync } from "node:child_process";
import { connect, edit, kind } from "@kubeloom/client";
import { matcher } from "@kubeloom/indexer";
import { createInformer, Informer, InformerPool, type Change, type InformerEvent } from "@kubeloom/informer";
import { samplePods, startCluster, type SamplePod, type TestCluster } from "@kubeloom/testing";
import { CoreV1Api, KubeConfig, setHeaderOptions, type V1ConfigMap } from "@kubernetes/client-node";
import { cpuSeconds, median } from "../measure.ts";
import { report, type Cell } from "../report.ts";
import { scaled, type BenchOptions } from "../scenario.ts";

const CONFIG_MAP = kind<V1ConfigMap>({ apiVersion: "v1", kind: "ConfigMap" });

/** Microseconds of this process's CPU for each call, after a warm-up. */
async function cost(call: (at: number) => unknown, calls: number): Promise<number> {
  const warmUp = Math.ceil(calls / 4);
  let before = 0;
  for (let at = 0; at < warmUp + calls; at++) {
    if (at === warmUp) before = cpuSeconds();
    const result = call(at);
    if (result instanceof Promise) await result;
  }
  return ((cpuSeconds() - before) * 1e6) / calls;
}

async function cacheCalls(count: number, seed: number): Promise<Map<string, number>> {
  const pods = [...samplePods(count, { seed })];
  const pod = (at: number): SamplePod => pods[(at * 7919) % count]!;
  const keys = pods.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`);
  let next = Promise.withResolvers<Change<SamplePod>[]>();
  async function* changes(): AsyncGenerator<Change<SamplePod>[]> {
    yield [{ type: "begin" }, ...pods.map((object) => ({ type: "put" as const, object })), { type: "complete" }];
    for (;;) {
      yield await next.promise;
      next = Promise.withResolvers();
    }
  }
  const cache = new Informer<SamplePod, "workload">(
    { description: "pods", changes },
    { indexes: { workload: (each: SamplePod) => [String(each.metadata.generateName)] } },
  );
  await cache.ready();
  const app = (at: number): string => `app=${(pod(at).metadata.labels as { app: string }).app}`;
  const costs = new Map([
    ["get", await cost((at) => cache.get(keys[(at * 7919) % count]!), 500_000)],
    [
      "byIndex, about 30 found",
      await cost((at) => cache.byIndex("workload", String(pod(at).metadata.generateName)), 50_000),
    ],
    ["list by label, about 30 found", await cost((at) => cache.list({ labelSelector: app(at) }), 50_000)],
    [
      "list by name, 1 found",
      await cost((at) => cache.list({ fieldSelector: `metadata.name=${pod(at).metadata.name}` }), 50_000),
    ],
    [
      "list by namespace, for each found",
      (await cost((at) => cache.list({ namespace: `team-${at % 100}` }), 2000)) / (count / 100),
    ],
    ["list all, for each found", (await cost(() => cache.list(), 200)) / count],
    ["parse a selector", await cost(() => matcher({ labelSelector: "app=web,tier in (a,b),!canary" }), 50_000)],
    ["edit a pod", await cost((at) => edit(cache.get(keys[at % count]!)), 10_000)],
    [
      "subscribe to a key, and end",
      await cost((at) => cache.subscribe(() => {}, { key: keys[at % count] }).unsubscribe(), 50_000),
    ],
  ]);
  let heard = Promise.withResolvers<void>();
  const hear = ({ initial }: InformerEvent<SamplePod>): void => {
    if (!initial) heard.resolve();
  };
  for (const key of keys) cache.subscribe(hear, { key });
  await cache.subscribe(() => {}, { key: keys[0] }).ready();
  const update = (at: number): Promise<void> => {
    heard = Promise.withResolvers();
    next.resolve([{ type: "put", object: { ...pod(at), status: { ...pod(at).status, message: String(at) } } }]);
    return heard.promise.then(() => new Promise((resolve) => setImmediate(resolve)));
  };
  costs.set("an update from a custom source, with a subscriber on every key", await cost(update, 10_000));
  await cache.stop();
  return costs;
}

async function apiCalls({ kubeconfig }: TestCluster, calls: number): Promise<Cell[][]> {
  const client = await connect({ kubeconfig });
  const ours = client.resource(CONFIG_MAP);
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  const theirs = config.makeApiClient(CoreV1Api);
  const namespace = "default";
  const object = (
    name: string,
    value: number,
  ): { metadata: { namespace: string; name: string }; data: Record<string, string> } => ({
    metadata: { namespace, name },
    data: { value: String(value).padEnd(1000) },
  });
  const merge = setHeaderOptions("Content-Type", "application/merge-patch+json");
  type Call = (at: number) => unknown;
  const pairs: [name: string, ours: Call, theirs: Call, times?: number][] = [
    [
      "create",
      (at) => ours.create(object(`a${at}`, 0)),
      (at) => theirs.createNamespacedConfigMap({ namespace, body: object(`b${at}`, 0) }),
    ],
    ["get", (at) => ours.get(`default/a${at}`), (at) => theirs.readNamespacedConfigMap({ namespace, name: `b${at}` })],
    [
      "update",
      (at) => ours.update(object(`a${at}`, 1)),
      (at) => theirs.replaceNamespacedConfigMap({ namespace, name: `b${at}`, body: object(`b${at}`, 1) }),
    ],
    [
      "patch",
      (at) => ours.patch(`default/a${at}`, { data: { more: "x" } }),
      (at) => theirs.patchNamespacedConfigMap({ namespace, name: `b${at}`, body: { data: { more: "x" } } }, merge),
    ],
    [`list ${calls * 2.5}`, () => ours.list({ namespace }), () => theirs.listNamespacedConfigMap({ namespace }), 20],
    [
      "delete",
      (at) => ours.delete(`default/a${at}`),
      (at) => theirs.deleteNamespacedConfigMap({ namespace, name: `b${at}` }),
    ],
  ];
  const rows: Cell[][] = [];
  for (const [name, first, second, times = calls] of pairs) {
    const own = await cost(first, times);
    const peer = await cost(second, times);
    rows.push([name, own, peer, `${(peer / own).toFixed(1)}x`]);
  }
  const pool = new InformerPool(client);
  await pool.list(CONFIG_MAP);
  rows.push(["pool.get", await cost(() => pool.get(CONFIG_MAP, "default/a0"), 100_000), "", ""]);
  rows.push(["pool.lease and release", await cost(() => pool.lease(CONFIG_MAP).release(), 50_000), "", ""]);
  const cycle = async (): Promise<void> => {
    const informer = createInformer(client, CONFIG_MAP, { namespace });
    await informer.ready().then(() => informer.stop());
  };
  rows.push(["start, sync and stop an empty informer", await cost(cycle, calls), "", ""]);
  await client.close();
  return rows;
}

function importMs(name: string): number {
  const program = `const at = performance.now(); await import("${name}"); console.log(performance.now() - at);`;
  const args = [...process.execArgv, "--input-type=module", "-e", program];
  return median(
    Array.from({ length: 5 }, () => Number(execFileSync(process.execPath, args, { cwd: import.meta.dirname }))),
  );
}

export async function run({ scale, seed, signal }: BenchOptions): Promise<void> {
  const cluster = await startCluster({ signal });
  report(
    "Requests, in µs of CPU",
    ["Call", "kubeloom", "client-node", "client-node uses"],
    await apiCalls(cluster, scaled(400, scale)),
  );
  await cluster.stop();
  const sizes = [scaled(5000, scale), scaled(50_000, scale)];
  const small = await cacheCalls(sizes[0]!, seed);
  const large = await cacheCalls(sizes[1]!, seed);
  report(
    "Cache calls, in µs of CPU",
    ["Call", ...sizes.map((size) => `${size} pods`)],
    [...small].map(([name, value]) => [name, value, large.get(name)!]),
  );
  const names = ["@kubeloom/informer", "@kubeloom/controller", "@kubernetes/client-node"];
  report(
    "Imports",
    ["Package", "ms"],
    names.map((name) => [name, importMs(name)]),
  );
}
