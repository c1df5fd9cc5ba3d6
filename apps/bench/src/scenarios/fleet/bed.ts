import { connect } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import { HUB_CRDS, registerCluster, SEARCH_PATH, startFleetSearch, type FleetSearch } from "@kubeloom/fleet-search";
import { inParallel, loadPods, samplePods, startCluster, startEtcd } from "@kubeloom/testing";
import type { SamplePod, TestCluster } from "@kubeloom/testing";
import type { BenchOptions } from "../../scenario.ts";

export const PODS = 500;
export const MB = 1e6;
export const POD = { apiVersion: "v1", kind: "Pod" };
const REGISTRY = { apiVersion: "search.karmada.io/v1alpha1", kind: "ResourceRegistry" };

export interface Bed {
  /** The URL of the search API. */
  readonly base: string;
  /** Registered clusters, which take turns among `members`. */
  readonly names: readonly string[];
  readonly members: readonly TestCluster[];
  /** What each member holds. The first also has the ConfigMap probe/probe. */
  readonly pods: readonly SamplePod[];
  readonly register: (registry: string, clusters: readonly string[], selector: object) => Promise<unknown>;
  /** Waits until so many clusters are live, with so many objects in all. */
  readonly until: (clusters: number, objects: number) => Promise<void>;
}

/** A hub and two members. fleet-search runs in this process, so that its memory and CPU time can be read. */
export async function withBed(
  { scale, seed, signal }: BenchOptions,
  measure: (bed: Bed) => Promise<void>,
): Promise<void> {
  const etcd = await startEtcd();
  const servers: TestCluster[] = [];
  let search: FleetSearch | undefined;
  try {
    await inParallel(Array(3).keys(), async () => servers.push(await startCluster({ etcd })));
    const hub = servers[0]!;
    const members = servers.slice(1);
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
    search = await startFleetSearch({ kubeconfig: hub.kubeconfig, signal });
    const base = search.url + SEARCH_PATH;
    const register = (name: string, clusterNames: readonly string[], selector: object): Promise<unknown> =>
      client
        .resource(REGISTRY)
        .apply(
          { metadata: { name }, spec: { targetCluster: { clusterNames }, resourceSelectors: [selector] } },
          { fieldManager: "bench" },
        );
    const until = async (clusters: number, objects: number): Promise<void> => {
      for (;;) {
        const response = await fetch(`${base}/clusters`);
        const { items } = (await response.json()) as { items: { state: string; objects: number }[] };
        const held = items.reduce((sum, each) => sum + each.objects, 0);
        if (items.length === clusters && held === objects && items.every(({ state }) => state === "live")) return;
        await sleep(100, signal);
      }
    };
    await measure({ base, names, members, pods, register, until });
  } finally {
    await search?.stop();
    await Promise.all(servers.map((server) => server.stop()));
    await etcd.stop();
  }
}
