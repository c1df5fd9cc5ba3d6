import { connect } from "@kubeloom/client";
import { startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { CLUSTER_ANNOTATION, HUB_CRDS, registerCluster, SEARCH_PATH, startFleetSearch } from "../src/index.ts";

export const CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters";
export const REGISTRIES = "/apis/search.karmada.io/v1alpha1/resourceregistries";
export const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };
export const SERVICE_ACCOUNT = { apiVersion: "v1", kind: "ServiceAccount" };

export const label = (item) => `${item.metadata.annotations[CLUSTER_ANNOTATION]}/${item.metadata.name}`;

/** A hub and a member for one file. Tests register the member, and proxies to it, under names of their own. */
export function useServers() {
  const servers = {} as { hub: TestCluster; member: TestCluster };
  beforeAll(async () => {
    servers.hub = await startCluster();
    [servers.member] = await Promise.all([
      startCluster({ etcd: servers.hub.etcd }),
      ...HUB_CRDS.map((crd) => servers.hub.installCrd(crd)),
    ]);
  });
  afterAll(async () => {
    await servers.member?.stop();
    await servers.hub?.stop();
  });
  return servers;
}

/** One test's namespace on both servers, and its Clusters, registries and replicas, which go when it ends. */
export async function scene({ hub, member }: { hub: TestCluster; member: TestCluster }) {
  const namespace = await member.createNamespace();
  await hub.createNamespace(namespace);
  const client = await connect({ kubeconfig: hub.kubeconfig });
  const replicas = [];
  onTestFinished(async () => {
    await Promise.all(replicas.map((replica) => replica.stop()));
    await hub.request("DELETE", REGISTRIES);
    await hub.request("DELETE", CLUSTERS);
    await client.close();
  });
  const configMaps = `/api/v1/namespaces/${namespace}/configmaps`;
  return {
    namespace,
    configMaps,
    add: (name, labels?, rest?) => member.request("POST", configMaps, { metadata: { name, labels }, ...rest }),
    join: (name, { url, token, ca } = member, labels?) => registerCluster(client, { name, url, token, ca, labels }),
    registry: (name, spec = {}) =>
      hub.request("POST", REGISTRIES, {
        apiVersion: "search.karmada.io/v1alpha1",
        kind: "ResourceRegistry",
        metadata: { name },
        spec: { targetCluster: {}, resourceSelectors: [{ ...CONFIG_MAP, namespace }], ...spec },
      }),
    condition: async (name, type = "Synced") =>
      (await hub.request("GET", `${REGISTRIES}/${name}`)).status?.conditions?.find((each) => each.type === type),
    start: async (options = {}) => {
      const replica = await startFleetSearch({ kubeconfig: hub.kubeconfig, namespace, ...options });
      replicas.push(replica);
      const get = (path) => fetch(`${replica.url}${SEARCH_PATH}/${path}`);
      const json = async (path) => (await get(path)).json();
      const found = async (path = "cache/api/v1/configmaps") => (await json(path)).items?.map(label);
      return { ...replica, get, json, found };
    },
  };
}
