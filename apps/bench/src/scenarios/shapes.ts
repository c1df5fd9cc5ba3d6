import { connect, type ResolvedName } from "@kubeloom/client";
import { defineCrd } from "@kubeloom/schema";
import { inParallel, seededRandom, startCluster } from "@kubeloom/testing";
import { entrantsFor, syncTable } from "../pods/sync-table.ts";
import { progress } from "../report.ts";
import type { BenchOptions } from "../scenario.ts";

interface Shape {
  readonly title: string;
  readonly type: ResolvedName;
  readonly count: number;
  readonly make: (at: number) => object;
  /** Give each object a namespace, and each namespace an informer. */
  readonly spread?: boolean;
}

const core = (kind: string, namespaced = true): ResolvedName => ({
  apiVersion: "v1",
  kind,
  resource: `${kind.toLowerCase()}s`,
  namespaced,
});
const TREE: ResolvedName = { apiVersion: "example.com/v1", kind: "Tree", resource: "trees", namespaced: false };
const TREE_CRD = defineCrd({
  group: "example.com",
  version: "v1",
  names: { plural: "trees", kind: "Tree" },
  scope: "Cluster",
  schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true },
});

/** Objects that are as unlike pods, and one another, as real ones get. */
function shapes(seed: number): Shape[] {
  const random = seededRandom(seed);
  const int = (below: number): number => Math.floor(random() * below);
  const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));
  const bytes = (length: number): Buffer => Buffer.from(times(length, () => int(256)));
  const word = (): string => int(36 ** 6).toString(36);
  const tree = (depth: number): unknown =>
    depth === 0
      ? [word(), int(1e6), true][int(3)]
      : Object.fromEntries(times(depth % 3 === 0 ? 2 : 1, () => [`field${int(30)}`, tree(depth - 1)]));
  const node = (at: number): object => ({
    labels: { "kubernetes.io/hostname": `node-${at}`, "topology.kubernetes.io/zone": `zone-${int(3)}` },
    status: {
      capacity: { cpu: String(4 << int(3)), memory: `${int(1e8)}Ki`, pods: "110" },
      nodeInfo: { machineID: bytes(16).toString("hex"), bootID: bytes(16).toString("hex"), kubeletVersion: "v1.34.3" },
      images: times(40, () => int(300)).map((image) => ({
        names: [`registry.example.com/app-${image}@sha256:${image.toString(16).repeat(64).slice(0, 64)}`],
        sizeBytes: image * 1e6,
      })),
    },
  });
  const event = (): object => ({
    involvedObject: { kind: "Pod", namespace: "default", name: `web-${word()}`, uid: bytes(16).toString("hex") },
    reason: ["Pulled", "Started", "BackOff"][int(3)],
    message: `Container image "registry.example.com/${word()}" already present on machine`,
    count: int(50),
    type: "Normal",
  });
  const small = (): object => ({ data: { [word()]: word() } });
  const configFile = (): string => times(40_000, () => `${word()} = "${word()} ${word()}"`).join("\n");
  return [
    { title: "5 ConfigMaps", type: core("ConfigMap"), count: 5, make: small },
    {
      title: "ConfigMaps of 1 MB",
      type: core("ConfigMap"),
      count: 60,
      make: () => ({ data: { file: configFile().slice(0, 1e6) } }),
    },
    {
      title: "Secrets",
      type: core("Secret"),
      count: 3000,
      make: () => ({ data: { "tls.crt": bytes(2000).toString("base64"), "tls.key": bytes(1700).toString("base64") } }),
    },
    { title: "Nodes", type: core("Node", false), count: 2000, make: node },
    { title: "Events", type: core("Event"), count: 10_000, make: event },
    { title: "Custom resources, 20 levels deep", type: TREE, count: 1000, make: () => ({ spec: tree(20) }) },
    { title: "1,000 informers of one ConfigMap each", type: core("ConfigMap"), count: 1000, make: small, spread: true },
  ];
}

export async function run({ runs, scale, seed, peers, signal }: BenchOptions): Promise<void> {
  const cluster = await startCluster({ signal });
  const { kubeconfig } = cluster;
  const client = await connect({ kubeconfig, signal });
  await cluster.installCrd(TREE_CRD);
  for (const { title, type, count, make, spread } of shapes(seed)) {
    progress(title);
    const namespaces: string[] = [];
    const shared = type.kind === "ConfigMap" ? await cluster.createNamespace() : "default";
    await inParallel(Array(Math.ceil(count * scale)).keys(), async (at) => {
      const namespace = spread ? await cluster.createNamespace() : shared;
      if (type.kind === "ConfigMap" && !namespaces.includes(namespace)) namespaces.push(namespace);
      const { labels, ...content } = make(at) as { labels?: Record<string, string> };
      await client
        .resource(type)
        .create({ metadata: { name: `object-${at}`, labels, ...(type.namespaced && { namespace }) }, ...content });
    });
    const job = { kubeconfig, type, namespaces: namespaces.length > 0 ? namespaces : undefined };
    await syncTable(title, entrantsFor(job, ["none"], peers), runs, cluster);
  }
  await Promise.all([client.close(), cluster.stop()]);
}
