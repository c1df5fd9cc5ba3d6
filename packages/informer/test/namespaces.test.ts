import { expect, onTestFinished, test } from "vitest";
import { InformerPool } from "../src/index.ts";
import { ConfigMap, useCluster } from "./support.ts";

// What a set of namespaces has in common with fleets and workspaces is tested in apps/cli/test/contract.

const setUp = useCluster();
const Namespace = { apiVersion: "v1", kind: "Namespace" };

function open(client, options) {
  const pool = new InformerPool(client, { onError() {}, ...options });
  onTestFinished(() => pool.stop());
  return pool;
}

const watchedBy = (proxy) => () => proxy.watches.map(({ path }) => String(path)).sort();
const pathIn = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;

test("leases and reads share one watch in each namespace, and only the difference starts or stops", async () => {
  const { cluster, client, proxy, namespace, create } = await setUp();
  const [second, third] = [await cluster.createNamespace(), await cluster.createNamespace()];
  await create("a", "1");
  const pool = open(client, { namespaces: [namespace, second] });
  const lease = pool.lease(ConfigMap, { indexes: { value: ({ data }) => [data.value] } });
  await lease.ready();
  expect(await pool.list(ConfigMap)).toEqual(lease.list());
  expect([lease.size, lease.byIndex("value", "1")]).toEqual([1, [lease.get(`${namespace}/a`)]]);
  await expect.poll(watchedBy(proxy)).toEqual([namespace, second].map(pathIn).sort());
  const requestsInFirst = () => proxy.requests.filter(({ path }) => path === pathIn(namespace)).length;
  const before = requestsInFirst();
  pool.setNamespaces([namespace, third]);
  await expect.poll(watchedBy(proxy)).toEqual([namespace, third].map(pathIn).sort());
  expect(requestsInFirst()).toBe(before);
  expect(() => lease.get(`${second}/a`)).toThrow(expect.objectContaining({ code: "NOT_MEMBER" }));
});

test("an empty set holds nothing and watches nothing, and a cluster-scoped kind ignores the set", async () => {
  const { client, proxy, namespace } = await setUp();
  const pool = open(client, { namespaces: [] });
  await pool.lease(ConfigMap).ready();
  expect([await pool.list(ConfigMap), proxy.watches]).toEqual([[], []]);
  expect(await pool.get(Namespace, namespace)).toMatchObject({ metadata: { name: namespace } });
});

test("get uses a lease that covers the key, and starts no cluster-wide watch", async () => {
  const { client, proxy, namespace, account, create } = await setUp({ user: true });
  await account.grant([{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] }], { namespace });
  await create("a");
  const pool = open(client, {});
  pool.lease(ConfigMap, { namespace });
  expect(await pool.get(ConfigMap, `${namespace}/a`)).toMatchObject({ data: { value: "1" } });
  expect(await pool.get(ConfigMap, `${namespace}/b`)).toBeUndefined();
  await expect.poll(watchedBy(proxy)).toEqual([pathIn(namespace)]);
  expect(pool.informers).toHaveLength(1);
});

test("a wrong set is refused, and the set stays as it was", async () => {
  const { client, namespace } = await setUp();
  const pool = open(client, { namespaces: [namespace] });
  for (const wrong of ["default", [""], ["a,b"], [undefined]])
    expect(() => pool.setNamespaces(wrong)).toThrow(TypeError);
  expect(pool.namespaces).toEqual([namespace]);
  expect(() => open(client, { namespace, namespaces: [] })).toThrow(/not both/);
  expect(() => open(client, {}).setNamespaces([namespace])).toThrow(/make it with `namespaces`/);
});

test("a subscriber can start without a namespace that does not answer", async () => {
  const { cluster, client, proxy, namespace, create } = await setUp();
  const silent = await cluster.createNamespace();
  await create("a", "1");
  proxy.intercept(
    ({ path }) => path === pathIn(silent),
    () => {},
  );
  const lease = open(client, { namespaces: [namespace, silent] }).lease(ConfigMap);
  const heard = [];
  await lease.subscribe(({ key }) => void heard.push(key)).ready({ signal: AbortSignal.timeout(20_000) });
  expect([heard, lease.status.state]).toEqual([[`${namespace}/a`], "syncing"]);
});

test("a status listener may change the set, and one that rejects harms nothing", async () => {
  const { cluster, client, namespace } = await setUp();
  const others = [await cluster.createNamespace(), await cluster.createNamespace()];
  const errors = [];
  const pool = open(client, { namespaces: [namespace], onError: (error) => errors.push(error.message) });
  const lease = pool.lease(ConfigMap);
  await lease.ready();
  const narrowAndFail: (status) => unknown = () => {
    stop();
    pool.setNamespaces([namespace]);
    return Promise.reject(new Error("A broken listener"));
  };
  const stop = lease.onStatus(narrowAndFail);
  pool.setNamespaces([namespace, ...others]);
  expect(pool.informers.map(({ description }) => description)).toEqual([`v1 ConfigMap (namespace ${namespace})`]);
  await expect.poll(() => errors).toEqual(["A status listener threw."]);
});

test("of two informers that cover a key, a read takes the one that is further along", async () => {
  const { client, proxy, namespace, create } = await setUp();
  const pool = open(client);
  proxy.intercept(
    ({ path, isWatch, query }) => isWatch && path === "/api/v1/configmaps" && !query.has("sendInitialEvents"),
    (exchange) => exchange.forward({ rewrite: () => "" }),
  );
  pool.configure(ConfigMap, { streamingList: false });
  const narrow = pool.lease(ConfigMap, { namespace });
  await Promise.all([narrow.ready(), pool.list(ConfigMap)]);
  await create("a");
  await expect.poll(() => narrow.size).toBe(1);
  expect(await pool.get(ConfigMap, `${namespace}/a`)).toBe(narrow.get(`${namespace}/a`));
});
