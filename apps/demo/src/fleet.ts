import { connect, type KubeObject } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import { CLUSTER_ANNOTATION, HUB_CRDS, registerCluster, SEARCH_PATH, startFleetSearch } from "@kubeloom/fleet-search";
import { startCluster, startEtcd, type TestCluster } from "@kubeloom/testing";
import { addPod, loadWorkloads } from "./fleet/workloads.ts";

const QUERY = "cache/api/v1/pods?nameContains=checkout";
const REGISTRY = {
  apiVersion: "search.karmada.io/v1alpha1",
  kind: "ResourceRegistry",
  metadata: { name: "workloads" },
  spec: {
    targetCluster: {},
    resourceSelectors: [
      { apiVersion: "v1", kind: "Pod" },
      { apiVersion: "v1", kind: "Service" },
      { apiVersion: "apps/v1", kind: "Deployment" },
    ],
  },
};

interface Answer {
  readonly items?: readonly KubeObject[];
  readonly failures?: readonly { readonly cluster: string; readonly state: string; readonly message: string }[];
}

function show({ items = [], failures = [] }: Answer): void {
  for (const { metadata } of items)
    console.log(`   ${metadata?.annotations?.[CLUSTER_ANNOTATION]}  ${metadata?.namespace}/${metadata?.name}`);
  for (const { cluster, state, message } of failures) console.log(`   ! ${cluster} is ${state}: ${message}`);
}

async function tour(url: string, us: TestCluster, pauseMs: number, signal: AbortSignal): Promise<void> {
  const searchUntil = async (wanted: (answer: Answer) => boolean): Promise<Answer> => {
    const deadline = performance.now() + 60_000;
    while (performance.now() < deadline) {
      const response = await fetch(`${url}${SEARCH_PATH}/${QUERY}`);
      const answer = (await response.json()) as Answer;
      if (wanted(answer)) return answer;
      await sleep(5, signal);
    }
    throw new Error("The search did not show the expected result within a minute.");
  };
  const step = async (title: string): Promise<void> => {
    await sleep(pauseMs, signal);
    console.log(`\n${title}`);
  };

  console.log(`\n1. A search of both members: GET ${SEARCH_PATH}/${QUERY}`);
  show(await searchUntil(({ items, failures }) => items?.length === 6 && !failures));

  await step("2. A live change: a pod is created in us-east");
  const began = performance.now();
  const name = await addPod(us, "shop", "checkout");
  const changed = await searchUntil(({ items }) => items?.some(({ metadata }) => metadata?.name === name) === true);
  console.log(`   ${name} was created and found in ${Math.round(performance.now() - began)} ms`);
  show(changed);

  await step("3. The API server of us-east is killed. Its last state is still served, and marked");
  await us.halt();
  show(await searchUntil(({ failures }) => failures !== undefined));

  await step("4. It starts again, and a pod is deleted there");
  await us.restart();
  await us.request("DELETE", `/api/v1/namespaces/shop/pods/${name}`);
  show(await searchUntil(({ items, failures }) => items?.length === 6 && !failures));
  console.log("   us-east is live again");
}

/** A hub and two members, all real, and fleet-search over them. */
export async function fleetDemo({ signal, interactive }: { signal: AbortSignal; interactive: boolean }): Promise<void> {
  console.log("Starting a hub and two members (the first run installs etcd and kube-apiserver)…");
  const etcd = await startEtcd();
  const running: AsyncDisposable[] = [etcd];
  const keep = <T extends AsyncDisposable>(started: T): T => {
    running.push(started);
    return started;
  };
  try {
    const start = async (): Promise<TestCluster> => keep(await startCluster({ etcd }));
    const [hub, eu, us] = await Promise.all([start(), start(), start()]);
    signal.throwIfAborted();
    await Promise.all([...HUB_CRDS.map((crd) => hub.installCrd(crd)), loadWorkloads(eu), loadWorkloads(us)]);
    const client = keep(await connect({ kubeconfig: hub.kubeconfig }));
    await registerCluster(client, { ...eu, name: "eu-west" });
    await registerCluster(client, { ...us, name: "us-east" });
    await client.resource({ apiVersion: REGISTRY.apiVersion, kind: REGISTRY.kind }).create(REGISTRY);
    const search = keep(await startFleetSearch({ kubeconfig: hub.kubeconfig, signal }));
    console.log(`\nThe search page is at ${search.url}`);
    await tour(search.url, us, interactive ? 4000 : 0, signal);
    if (!interactive) return;
    console.log(`\nChange something and watch ${search.url} follow. Ctrl-C stops everything. The kubeconfigs:`);
    console.log(`   hub      ${hub.kubeconfig}\n   eu-west  ${eu.kubeconfig}\n   us-east  ${us.kubeconfig}`);
    await search.done;
  } catch (error) {
    // Ctrl-C reaches the servers too, so whatever was asked of them then fails.
    if (!signal.aborted) throw error;
  } finally {
    for (const each of running.reverse()) await each[Symbol.asyncDispose]();
  }
}
