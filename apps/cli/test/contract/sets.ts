import { Client, connect, loadConfig } from "@kubeloom/client";
import { joinClusterKey } from "@kubeloom/indexer";
import { InformerPool } from "@kubeloom/informer";
import { MultiCluster } from "@kubeloom/multicluster";
import { startCluster, startKcp } from "@kubeloom/testing";
import { WorkspaceProvider } from "@kubeloom/wildcard-cache";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";

// The three sets that merge feeds, behind one face. A member is a namespace, a cluster or a workspace.

export const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
const RULES = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list", "watch", "patch"] }];

/** Writes that go straight to the server, and that no cache is told of. */
function writesTo(request, namespace) {
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  return {
    create: (name, data = {}) => request("POST", path, { metadata: { name }, data }),
    update: (name, data) => request("PATCH", `${path}/${name}`, { data }),
    remove: (name) => request("DELETE", `${path}/${name}`),
  };
}

/** Fails the lists and watches that match, and ends the open watches. Returns the way to stop. */
function failing(proxy, matches) {
  proxy.intercept(
    ({ path }) => path.endsWith("/configmaps") && matches(path),
    (exchange) => exchange.fail(403),
  );
  proxy.closeWatches();
  return () => proxy.heal();
}

/** An `onError` that fails the test at any error but the injected ones. */
function expectingOnlyRefusals() {
  const errors = [];
  onTestFinished(() => expect(errors.filter(({ code }) => code !== "FORBIDDEN")).toEqual([]));
  return (error) => errors.push(error);
}

function useServer() {
  const holder = { server: undefined };
  beforeAll(async () => void (holder.server = await startCluster()));
  afterAll(() => holder.server?.stop());
  return holder;
}

/** Its user has rights in the members' namespaces, and none across the cluster. */
function useNamespaces() {
  const holder = useServer();
  return async (options = {}) => {
    const { server } = holder;
    const user = await server.createUser();
    const proxy = await server.proxy({ token: user.token });
    const client = await connect({ kubeconfig: proxy.kubeconfig });
    const pool = new InformerPool(client, { namespaces: [], onError: expectingOnlyRefusals(), ...options });
    onTestFinished(() => pool.stop().then(() => Promise.all([client.close(), proxy.stop()])));
    const addMember = async () => {
      const namespace = await server.createNamespace();
      await user.grant(RULES, { namespace });
      return {
        ...writesTo((...call) => server.request(...call), namespace),
        name: namespace,
        namespace,
        reader: pool,
        feedKey: (name) => `${namespace}/${name}`,
        join: () => pool.setNamespaces([...pool.namespaces, namespace]),
        leave: () => pool.setNamespaces(pool.namespaces.filter((each) => each !== namespace)),
        fail: () => failing(proxy, (path) => path.includes(`/${namespace}/`)),
      };
    };
    const list = () =>
      pool.list(ConfigMap).then(
        (objects) => ({ objects, isWhole: true }),
        () => ({ objects: [], isWhole: false }),
      );
    return { set: pool, addMember, list, locate: (key) => ({ reader: pool, key }) };
  };
}

function clusterFace(set) {
  return {
    set,
    list: async (query) => {
      const { items, failures } = await set.list(ConfigMap, query);
      return { objects: items.map(({ object }) => object), isWhole: failures.length === 0 };
    },
    locate: (feedKey) => {
      const [cluster, key] = feedKey.split("|");
      return { reader: set.cluster(cluster), key };
    },
  };
}

/** One server stands for every cluster, each with a namespace and a proxy of its own. */
function useFleet() {
  const holder = useServer();
  return async (options = {}) => {
    const { server } = holder;
    const fleet = new MultiCluster({ onError: expectingOnlyRefusals(), ...options });
    onTestFinished(() => fleet.stop());
    const addMember = async () => {
      const namespace = await server.createNamespace();
      const proxy = await server.proxy();
      const name = `cluster-${namespace}`;
      const config = { server: proxy.url, ca: proxy.ca, token: proxy.token };
      return {
        ...writesTo((...call) => server.request(...call), namespace),
        name,
        namespace,
        reader: fleet.cluster(name),
        feedKey: (object) => joinClusterKey(name, `${namespace}/${object}`),
        join: () => fleet.set(name, { config, resources: [{ ...ConfigMap, namespace }] }),
        leave: () => fleet.delete(name),
        fail: () => failing(proxy, () => true),
      };
    };
    return { ...clusterFace(fleet), addMember };
  };
}

/** Members take turns on two shards. A failure is that of a whole shard. */
function useWorkspaces() {
  let kcp;
  beforeAll(async () => void (kcp = await startKcp({ shards: 2, claims: ["configmaps"] })));
  afterAll(() => kcp?.stop());
  return async (options = {}) => {
    const config = await loadConfig({ kubeconfig: kcp.kubeconfig });
    const provider = new WorkspaceProvider(config, {
      endpointSlice: kcp.exportName,
      onError: expectingOnlyRefusals(),
      ...options,
    });
    onTestFinished(async () => {
      await provider.stop();
      for (const { proxy, backing } of kcp.shards) {
        proxy.heal();
        await backing.request("DELETE", "/apis/apis.kcp.io/v1alpha1/apibindings");
      }
    });
    let made = 0;
    const addMember = async () => {
      const shard = made++ % 2;
      const name = await kcp.createCluster({ shard });
      const client = new Client({ ...config, server: kcp.clusterUrl(name) });
      onTestFinished(() => client.close());
      const maps = client.resource(ConfigMap);
      const engage = async (ready) => {
        await kcp.bind(name, { ready });
        await expect.poll(() => provider.clusters.includes(name)).toBe(ready);
      };
      return {
        create: (object, data = {}) => maps.create({ metadata: { namespace: "default", name: object }, data }),
        update: (object, data) => maps.patch(`default/${object}`, { data }),
        remove: (object) => maps.delete(`default/${object}`),
        name,
        namespace: "default",
        reader: provider.cluster(name),
        feedKey: (object) => joinClusterKey(name, `default/${object}`),
        join: () => engage(true),
        leave: () => engage(false),
        fail: () => failing(kcp.shards[shard].proxy, () => true),
      };
    };
    return { ...clusterFace(provider), addMember };
  };
}

export const SETS = [
  { name: "a pool of namespaces", use: useNamespaces },
  { name: "a fleet", use: useFleet },
  { name: "kcp workspaces", use: useWorkspaces },
];

/** Subscribes, and keeps each event as a line such as "delete KEY left". */
export function hear(feed) {
  const heard = [];
  const subscription = feed.subscribe(({ type, key, left }) => void heard.push(`${type} ${key}${left ? " left" : ""}`));
  return { heard, subscription };
}
