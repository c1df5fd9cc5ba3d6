import { connect, sleep } from "@kubeloom/client";
import { HUB_CRDS, registerCluster, SEARCH_PATH, startFleetSearch } from "@kubeloom/fleet-search";
import { inParallel, loadPods, samplePods, startCluster, startEtcd, type TestCluster } from "@kubeloom/testing";
import { cpuSeconds, median, percentile, retainedBytes } from "../measure.ts";
import { inWorker } from "../processes.ts";
import { progress, report, type Cell } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";
import type { CallerInput, Timings } from "./fleet/caller.ts";

export { call as worker } from "./fleet/caller.ts";

const PODS = 500;
const ROUNDS = 20;
const IDLE_MS = 10_000;
const MB = 1e6;
const POD = { apiVersion: "v1", kind: "Pod" };
const REGISTRY = { apiVersion: "search.karmada.io/v1alpha1", kind: "ResourceRegistry" };

async function measure(hub: TestCluster, members: TestCluster[], { scale, seed, signal }: BenchOptions): Promise<void> {
  const names = Array.from({ length: Math.max(20, Math.round(200 * scale)) }, (_, at) => `member-${at}`);
  const pods = [...samplePods(PODS, { seed })];
  const first = members[0]!;
  await Promise.all([...HUB_CRDS.map((crd) => hub.installCrd(crd)), ...members.map((each) => loadPods(each, pods))]);
  await first.request("POST", `/api/v1/namespaces/${await first.createNamespace("probe")}/configmaps`, {
    metadata: { name: "probe" },
  });
  const client = await connect({ kubeconfig: hub.kubeconfig, signal });
  await inParallel(names.entries(), ([at, name]) =>
    registerCluster(client, { ...members[at % members.length]!, name }),
  );
  const search = await startFleetSearch({ kubeconfig: hub.kubeconfig, signal });
  const base = search.url + SEARCH_PATH;
  const register = (name: string, clusterNames: string[], selector: object): Promise<unknown> =>
    client
      .resource(REGISTRY)
      .apply(
        { metadata: { name }, spec: { targetCluster: { clusterNames }, resourceSelectors: [selector] } },
        { fieldManager: "bench" },
      );
  const until = async (clusters: number, objects: number): Promise<void> => {
    for (; ; await sleep(100, signal)) {
      const { items } = (await (await fetch(`${base}/clusters`)).json()) as {
        items: { state: string; objects: number }[];
      };
      const held = items.reduce((sum, each) => sum + each.objects, 0);
      if (items.length === clusters && held === objects && items.every(({ state }) => state === "live")) return;
    }
  };
  const leave = async (): Promise<void> => {
    await client.resource(REGISTRY).delete("pods");
    await until(0, 0);
  };
  const sockets = (): number => process.getActiveResourcesInfo().filter((type) => type.startsWith("TCPSocket")).length;
  const rows: Cell[][] = [];

  try {
    progress(`${ROUNDS} rounds of joining and leaving`);
    const some = names.slice(0, names.length / 4);
    const { namespace } = pods[0]!.metadata;
    const inNamespace = pods.filter(({ metadata }) => metadata.namespace === namespace).length;
    const after: string[] = [];
    for (let round = 1; round <= ROUNDS; round++) {
      await register("pods", some, { ...POD, namespace });
      await until(some.length, some.length * inNamespace);
      await leave();
      if (round % 5 === 0) after.push(`${((await retainedBytes()) / MB).toFixed(2)} (${sockets()})`);
    }
    rows.push([
      `MB retained (open sockets) after 5, 10, 15 and 20 rounds of ${some.length} clusters`,
      after.join(", "),
    ]);

    progress("empty members");
    const [bare, bareResident] = [await retainedBytes(), process.memoryUsage.rss()];
    await register("pods", names, { ...POD, namespace: "probe" });
    await until(names.length, 0);
    rows.push(["MB retained for each empty member", ((await retainedBytes()) - bare) / MB / names.length]);
    rows.push(["MB resident for each empty member", (process.memoryUsage.rss() - bareResident) / MB / names.length]);
    await leave();

    await register("probe", [names[0]!], { apiVersion: "v1", kind: "ConfigMap", namespace: "probe" });
    const columns: Timings[] = [];
    const sizes = [Math.round(names.length / 10), names.length];
    for (const size of sizes) {
      progress(`${size} clusters with ${size * PODS} pods`);
      const [began, cpu] = [performance.now(), cpuSeconds()];
      await register("pods", names.slice(0, size), POD);
      await until(size, size * PODS + 1);
      const took = `${((performance.now() - began) / 1000).toFixed(1)} (${(cpuSeconds() - cpu).toFixed(1)})`;
      rows.push([`Seconds (CPU seconds) to grow to ${size} clusters`, took]);
      rows.push([`MB retained with ${size * PODS} pods`, ((await retainedBytes()) - bare) / MB]);
      columns.push(await inWorker<Timings>("fleet", await callerInput(base, names.slice(0, size), members, pods)));
    }

    progress("idle");
    const cpu = cpuSeconds();
    await sleep(IDLE_MS, signal);
    rows.push([`Idle CPU over ${IDLE_MS / 1000} s, % of one core`, ((cpuSeconds() - cpu) / (IDLE_MS / 1000)) * 100]);

    report("fleet-search: cost", ["Measure", "Result"], rows);
    report(
      "fleet-search: milliseconds for each call",
      ["Call", ...sizes.flatMap((size) => [`${size} clusters: median`, "p99"])],
      Object.keys(columns[0]!).map((label) => [
        label,
        ...columns.flatMap((each) => [median(each[label]!), percentile(each[label]!, 99)]),
      ]),
    );
  } finally {
    await search.stop();
    await client.close();
  }
}

async function callerInput(
  base: string,
  clusters: readonly string[],
  members: readonly TestCluster[],
  pods: readonly {
    readonly metadata: { readonly namespace: string; readonly name: string };
    readonly spec: { readonly nodeName: string };
  }[],
): Promise<CallerInput> {
  const all = "cache/api/v1/pods";
  // A place in each cluster, so that the pages come from all over the memory.
  const tokens = [];
  for (const name of clusters) {
    const page = await fetch(`${base}/${all}?limit=1&cluster=${name}`);
    tokens.push(((await page.json()) as { metadata: { continue: string } }).metadata.continue);
  }
  const sample = pods.filter((_, at) => at % 10 === 0);
  const each = (path: (pod: (typeof pods)[number], at: number) => string): string[] => sample.map(path);
  const named = ({ metadata }: (typeof pods)[number]): string =>
    `cache/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
  const cluster = (at: number): string => `cluster=${clusters[at % clusters.length]}`;
  const { kubeconfig } = members[0]!;
  const { namespace, name } = pods[0]!.metadata;
  return {
    base,
    queries: [
      { label: "By name, in one cluster", paths: each((pod, at) => `${named(pod)}?${cluster(at)}`), times: 1000 },
      { label: "By name, which every cluster has", paths: each(named), times: 200 },
      { label: "A page of 100", paths: tokens.map((token) => `${all}?limit=100&continue=${token}`), times: 500 },
      { label: "A page, newest first", paths: [`${all}?limit=100&orderBy=-creationTimestamp`], times: 100 },
      { label: "A page of one cluster", paths: each((_, at) => `${all}?limit=100&${cluster(at)}`), times: 100 },
      {
        label: "A page of one namespace",
        paths: each(({ metadata }) => `${all}?limit=100&namespace=${metadata.namespace}`),
        times: 100,
      },
      {
        label: "A page by field",
        paths: each(({ spec }) => `${all}?limit=100&fieldSelector=spec.nodeName%3D${spec.nodeName}`),
        times: 100,
      },
      { label: "A label that nothing has", paths: [`${all}?limit=100&labelSelector=app%3Dnothing`], times: 100 },
      { label: "Part of a name that nothing has", paths: [`${all}?limit=100&nameContains=nothing`], times: 100 },
      { label: "A page of all kinds, by name", paths: ["objects?limit=100&orderBy=name"], times: 100 },
      { label: "One object as YAML", paths: each((pod) => `${named(pod)}?${cluster(0)}&output=yaml`), times: 100 },
      { label: "The health of all clusters", paths: ["clusters"], times: 100 },
    ],
    changes: [
      {
        label: "From a write to found",
        kubeconfig,
        kind: "ConfigMap",
        key: "probe/probe",
        path: "cache/api/v1/configmaps?name=probe",
        items: 1,
        times: 300,
      },
      {
        label: "The same, for a pod that half of the clusters have",
        kubeconfig,
        kind: "Pod",
        key: `${namespace}/${name}`,
        path: `${all}?name=${name}`,
        items: Math.ceil(clusters.length / members.length),
        times: 30,
      },
    ],
  };
}

/** fleet-search runs in this process, so that its memory and CPU time can be read. Its callers do not. */
export async function run(options: BenchOptions): Promise<void> {
  const etcd = await startEtcd();
  const servers: TestCluster[] = [];
  try {
    await inParallel(Array(3).keys(), async () => servers.push(await startCluster({ etcd })));
    await measure(servers[0]!, servers.slice(1), options);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
    await etcd.stop();
  }
}
