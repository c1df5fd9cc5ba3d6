import { subscribe } from "node:diagnostics_channel";
import type { ClientHttp2Stream } from "node:http2";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@kubeloom/client";
import { Controller, runOperator } from "@kubeloom/controller";
import { InformerPool } from "@kubeloom/informer";
import { startCluster } from "@kubeloom/testing";
import { median, percentile } from "../measure.ts";
import { inWorker } from "../processes.ts";
import { report } from "../report.ts";
import { scaled, type BenchOptions } from "../scenario.ts";

const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };
const PATH = "/api/v1/namespaces/default/configmaps";
const WARM_UP = 1000;

type Job = { kubeconfig: string; events: number } | { kubeconfig: string; reconciles: number; metrics: boolean };

/** From the moment that Node hands over an event's bytes until its reconciler starts. */
async function latency(pool: InformerPool, events: number): Promise<{ values: number[] }> {
  const arrivals = new Map<string, number>();
  subscribe("http2.client.stream.created", (message) => {
    (message as { stream: ClientHttp2Stream }).stream.on("data", (chunk: Buffer) => {
      const now = performance.now();
      for (const [, name] of chunk.toString().matchAll(/(event-\d+-x)/g)) arrivals.set(`default/${name}`, now);
    });
  });
  const values: number[] = [];
  const done = Promise.withResolvers<void>();
  const controller = new Controller({
    pool,
    for: CONFIG_MAP,
    reconcile(key) {
      if (!key.startsWith("default/event-")) return;
      values.push(performance.now() - arrivals.get(key)!);
      if (values.length === events) done.resolve();
    },
  });
  void controller.run();
  await controller.ready();
  await pool.client.resource(CONFIG_MAP).create({ metadata: { namespace: "default", name: "listening" } });
  await done.promise;
  return { values: values.slice(Math.min(WARM_UP, events / 2)).filter((value) => !Number.isNaN(value)) };
}

async function throughput(pool: InformerPool, total: number, metrics: boolean): Promise<{ values: number[] }> {
  let done = 0;
  let startedAt = 0;
  const finished = new AbortController();
  const controller = new Controller({
    pool,
    for: CONFIG_MAP,
    async reconcile(key) {
      startedAt ||= performance.now();
      done++;
      if (done === total) finished.abort();
      await pool.get(CONFIG_MAP, key);
      controller.trigger(key);
    },
  });
  await runOperator({
    controllers: [controller],
    signal: finished.signal,
    host: "127.0.0.1",
    port: metrics ? 0 : undefined,
  });
  return { values: [(1000 * done) / (performance.now() - startedAt)] };
}

export async function worker(job: Job): Promise<{ values: number[] }> {
  const pool = new InformerPool(await connect({ kubeconfig: job.kubeconfig }));
  return "events" in job ? latency(pool, job.events) : throughput(pool, job.reconciles, job.metrics);
}

export async function run({ runs, scale, signal }: BenchOptions): Promise<void> {
  const cluster = await startCluster({ signal });
  const { kubeconfig } = cluster;
  const measure = async (job: Job): Promise<number[]> =>
    (await inWorker<{ values: number[] }>("controller", job)).values;
  const client = await connect({ kubeconfig, signal });

  const events = scaled(6000, scale);
  const measuring = measure({ kubeconfig, events });
  while (!(await client.resource(CONFIG_MAP).find("default/listening"))) await sleep(50);
  const writes: Promise<unknown>[] = [];
  const startedAt = performance.now();
  while (writes.length < events) {
    const body = { metadata: { name: `event-${writes.length}-x` }, data: { value: "x".repeat(500) } };
    // One write for each millisecond that has passed.
    if (writes.length <= performance.now() - startedAt) writes.push(client.request(PATH, { method: "POST", body }));
    else await sleep(1);
  }
  await Promise.all(writes);
  const rate = (1000 * events) / (performance.now() - startedAt);
  const latencies = await measuring;

  const rows = [
    ["Events per second, from a real server", rate],
    ["Arrival to reconcile, median ms", median(latencies)],
    ["Arrival to reconcile, p99 ms", percentile(latencies, 99)],
  ];
  for (const metrics of [false, true]) {
    const rates = [];
    for (let made = 0; made < runs; made++)
      rates.push(...(await measure({ kubeconfig, reconciles: scaled(500_000, scale), metrics })));
    rows.push([`Reconciles per second that only read their object, metrics ${metrics ? "on" : "off"}`, median(rates)]);
  }
  report("Controller", ["Measure", "Value"], rows);
  await Promise.all([client.close(), cluster.stop()]);
}
