import { cpuSeconds, median, percentile } from "../measure.ts";
import { inWorker } from "../processes.ts";
import { progress, report, type Cell } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";
import { POD, PODS, withBed, type Bed } from "./fleet/bed.ts";
import type { CallerInput, Timings } from "./fleet/caller.ts";

export { call as worker } from "./fleet/caller.ts";

async function callerInput({ base, members, pods }: Bed, clusters: readonly string[]): Promise<CallerInput> {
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

export function run(options: BenchOptions): Promise<void> {
  return withBed(options, async (bed) => {
    const { names, register, until } = bed;
    await register("probe", [names[0]!], { apiVersion: "v1", kind: "ConfigMap", namespace: "probe" });
    const sizes = [Math.round(names.length / 10), names.length];
    const syncs: Cell[][] = [];
    const columns: Timings[] = [];
    for (const size of sizes) {
      progress(`${size} clusters with ${size * PODS} pods`);
      const began = performance.now();
      const cpu = cpuSeconds();
      await register("pods", names.slice(0, size), POD);
      await until(size, size * PODS + 1);
      syncs.push([size, size * PODS, (performance.now() - began) / 1000, cpuSeconds() - cpu]);
      columns.push(await inWorker<Timings>("fleet", await callerInput(bed, names.slice(0, size))));
    }
    report("fleet-search: growing the fleet", ["To clusters", "Pods", "Seconds", "CPU seconds"], syncs);
    report(
      "fleet-search: milliseconds for each call",
      ["Call", ...sizes.flatMap((size) => [`${size} clusters: median`, "p99"])],
      Object.keys(columns[0]!).map((label) => [
        label,
        ...columns.flatMap((each) => [median(each[label]!), percentile(each[label]!, 99)]),
      ]),
    );
  });
}
