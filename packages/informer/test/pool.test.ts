import { connect } from "@kubeloom/client";
import { expect, test } from "vitest";
import { InformerPool, listWatch } from "../src/index.ts";
import { ConfigMap, isSnapshot, useCluster, widgetCrd } from "./support.ts";

// With the watch cache on and etcd 3.4, the server itself fails streaming lists.
const setUp = useCluster();

test("leases on one selection share an informer, which stops with the last", async () => {
  const { client, proxy, namespace, create } = await setUp();
  await create("a", "1", { app: "web" });
  await using pool = new InformerPool(client);
  const first = pool.lease(ConfigMap, { namespace, labelSelector: "app=web" });
  await first.ready();
  const byResource = { apiVersion: "v1", resource: "configmaps", namespaced: true };
  const second = pool.lease(byResource, { namespace, labelSelector: { matchLabels: { app: "web" } } });
  const other = pool.lease(ConfigMap, { namespace, metadataOnly: true });
  await expect.poll(() => proxy.watches.length).toBe(2);
  expect(pool.informers).toHaveLength(2);
  expect(first).not.toHaveProperty("stop");

  first.release();
  first.release();
  other.release();
  expect(() => first.list()).toThrow("released");
  expect(second.list()).toHaveLength(1);
  second.release();
  await expect.poll(() => proxy.watches.length).toBe(0);
  expect(pool.informers).toEqual([]);
});

test("a lease's indexes and subscriptions are its own", async () => {
  const { client, namespace, create } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  const byName = pool.lease(ConfigMap, { indexes: { mine: ({ metadata }) => [metadata.name] } });
  const byValue = pool.lease(ConfigMap, { indexes: { mine: ({ data }) => [data.value] } });
  const heard = [];
  byName.subscribe(({ key }) => heard.push(key), { index: "mine", value: "b" });
  await create("a");
  await expect.poll(() => byName.synced && byName.byIndex("mine", "a")).toHaveLength(1);
  byName.release();
  await create("b");
  await expect.poll(() => byValue.byIndex("mine", "1")).toHaveLength(2);
  expect(heard).toEqual([]);
});

test("a transform belongs to the kind, and cannot come after its first lease", async () => {
  const { client, namespace, create } = await setUp();
  await create("a");
  await using pool = new InformerPool(client, { namespace });
  pool.configure(ConfigMap, { transform: (object) => ({ ...object, data: undefined }) });
  expect(() => pool.lease({ apiVersion: "v1", resource: "configmaps", namespaced: true })).toThrow("Give both a kind");
  expect(await pool.get(ConfigMap, `${namespace}/a`)).not.toHaveProperty("data");
  pool.lease({ apiVersion: "v1", kind: "Secret" });
  expect(() => pool.configure({ apiVersion: "v1", kind: "Secret" }, {})).toThrow("before its first lease");
});

test("a pool that is limited to a namespace still answers rightly for another", async () => {
  const { client, namespace, create } = await setUp();
  await create("a");
  await using pool = new InformerPool(client, { namespace: "default" });
  expect(await pool.get(ConfigMap, `${namespace}/a`)).toMatchObject({ data: { value: "1" } });
  expect(await pool.list(ConfigMap)).toEqual([]);
});

test("a read of a forbidden kind rejects with the cause", async () => {
  const { client } = await setUp({ user: true });
  await using pool = new InformerPool(client, { onError() {} });
  await expect(pool.list(ConfigMap)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(pool.list({ apiVersion: "v1", kind: "Nothing" })).rejects.toMatchObject({ code: "UNKNOWN_KIND" });
});

test("reads show the client's own writes, however late the watch is", async () => {
  const { client, proxy, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  const selected = pool.lease(ConfigMap, { labelSelector: "app=web" });
  await Promise.all([pool.list(ConfigMap), selected.ready()]);
  proxy.watchDelayMs = 150;
  const configMaps = client.resource(ConfigMap);
  const key = `${namespace}/a`;
  const both = async () => {
    await selected.current();
    return [(await pool.get(ConfigMap, key))?.data.value, selected.get(key)?.data.value];
  };
  await configMaps.create({
    metadata: { namespace, name: "a", finalizers: ["example.com/hold"] },
    data: { value: "1" },
  });
  expect(await both()).toEqual(["1", undefined]);
  await configMaps.patch(key, { metadata: { labels: { app: "web" } }, data: { value: "2" } });
  expect(await both()).toEqual(["2", "2"]);
  await configMaps.patch(key, { data: { value: "2" } });
  await configMaps.patch(key, { data: { value: "9" } }, { dryRun: true });
  expect(pool.writesShown()).toBeUndefined();
  await configMaps.patch(key, { metadata: { labels: null } });
  expect(await both()).toEqual(["2", undefined]);
  await configMaps.delete(key);
  expect((await pool.get(ConfigMap, key)).metadata.deletionTimestamp).toBeDefined();
  await configMaps.patch(key, { metadata: { finalizers: null } });
  expect(await both()).toEqual([undefined, undefined]);

  await configMaps.create({ metadata: { namespace, name: "a" }, data: { value: "3" } });
  await configMaps.delete(key);
  expect(await both()).toEqual([undefined, undefined]);
});

test("a read that waits for a write rejects if the watch breaks", async () => {
  const { client, proxy, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace, onError() {} });
  await pool.list(ConfigMap);
  proxy.watchDelayMs = 5000;
  await client.resource(ConfigMap).create({ metadata: { namespace, name: "a" } });
  const reading = pool.list(ConfigMap);
  proxy.refuse();
  await expect(reading).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
});

test("new credentials need no list, and a new client no events", async () => {
  const { cluster, client, proxy, namespace, create } = await setUp();
  await create("a");
  await using pool = new InformerPool(client, { namespace });
  const lease = pool.lease(ConfigMap);
  const heard = [];
  lease.subscribe(({ type, object }) => heard.push(`${type} ${object.metadata.name}`));
  await expect.poll(() => lease.synced && proxy.watches.length).toBe(1);

  const { token } = await cluster.createUser([
    { apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] },
  ]);
  proxy.requests.length = 0;
  client.configure({ server: proxy.url, ca: proxy.ca, token });
  proxy.closeWatches();
  await expect.poll(() => proxy.watches[0]?.headers.authorization).toBe(`Bearer ${token}`);
  expect(proxy.requests.filter(isSnapshot)).toEqual([]);

  await using direct = await connect({ kubeconfig: cluster.kubeconfig });
  pool.setClient(direct);
  await client.close();
  await lease.ready();
  await create("b");
  await expect.poll(() => heard).toEqual(["add a", "add b"]);
  await direct.close();
  expect(lease.status.state).toBe("stopped");
});

test("a move to another API version is an update, though the resourceVersion stays", async () => {
  const { cluster, client, namespace, follow } = await setUp();
  await cluster.installCrd(widgetCrd);
  const [v1, v2] = ["v1", "v2"].map((version) => ({ apiVersion: `example.com/${version}`, kind: "Widget" }));
  await client.resource(v1).create({ metadata: { namespace, name: "a" }, data: { value: 1 } });
  const { informer, sees } = follow({ managedFields: "drop" }, v1);
  await sees("add a=1");
  informer.setSource(listWatch(client, v2, { namespace, managedFields: "drop" }));
  await sees("add a=1", "update a=1");
  expect(informer.list()).toMatchObject([
    { apiVersion: "example.com/v2", metadata: expect.not.objectContaining({ managedFields: expect.anything() }) },
  ]);
});

test("a long list arrives compressed, and whole", async () => {
  const { client, namespace, create, follow } = await setUp();
  for (let at = 0; at < 30; at++) await create(`c${at}`, `${crypto.randomUUID()}é`.repeat(4000));
  const stream = await client.stream(`/api/v1/namespaces/${namespace}/configmaps`);
  stream.close();
  expect(stream.headers["content-encoding"]).toBe("gzip");
  const { informer } = follow();
  await informer.ready();
  expect(informer.list()).toEqual((await client.resource(ConfigMap).list({ namespace })).items);
});

test("long lists and watches that share a connection do not disturb one another", async () => {
  const { client, namespace, create, update, follow } = await setUp();
  const value = () => `${crypto.randomUUID()}é`.repeat(3000);
  const names = Array.from({ length: 30 }, (_, at) => `c${at}`);
  await Promise.all(names.map((name) => create(name, value())));
  const informers = Array.from({ length: 5 }, () => follow().informer);
  await Promise.all(informers.map((informer) => informer.ready()));
  await Promise.all(names.map((name) => update(name, value())));
  const { items } = await client.resource(ConfigMap).list({ namespace });
  for (const informer of informers) await expect.poll(() => informer.list()).toEqual(items);
  expect(informers.map(({ status }) => status.state)).toEqual(Array(5).fill("live"));
});

test("a bad selection fails at set-up", async () => {
  const { follow } = await setUp();
  expect(() => follow({ labelSelector: "a b" })).toThrow("Invalid label selector");
  expect(() => follow({ fieldSelector: "a" })).toThrow("Invalid field selector");
  expect(() => follow({ namespace: "../x" })).toThrow("not a valid namespace");
  expect(() => follow({}, { kind: "Pod" })).toThrow("names no resource");
});

test("a cache that cannot sync holds nobody up over a write", async () => {
  const { client, account, namespace } = await setUp({ user: true });
  await account.grant([{ apiGroups: [""], resources: ["configmaps"], verbs: ["create"] }], { namespace });
  await using pool = new InformerPool(client, { namespace, onError() {} });
  await expect(pool.list(ConfigMap)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await client.resource(ConfigMap).create({ metadata: { namespace, name: "a" } });
  await expect.poll(() => pool.writesShown() === undefined).toBe(true);
});

test("a write to a terminating namespace shows, though that has no finalizer in its metadata", async () => {
  const { client, namespace } = await setUp();
  const Namespace = { apiVersion: "v1", kind: "Namespace" };
  await using pool = new InformerPool(client);
  await pool.list(Namespace);
  await client.resource(Namespace).delete(namespace);
  await client.resource(Namespace).patch(namespace, { metadata: { labels: { a: "1" } } });
  expect(await pool.get(Namespace, namespace, { signal: AbortSignal.timeout(15_000) })).toMatchObject({
    metadata: { labels: { a: "1" } },
  });
});

test("reads wait for a write as another user, and not for one under another path", async () => {
  const { client, proxy, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  await pool.list(ConfigMap);
  const metadata = { namespace, name: "a" };
  const stored = { ...ConfigMap, metadata: { ...metadata, resourceVersion: "999999999" } };
  proxy.intercept(
    ({ path }) => path.startsWith("/clusters/"),
    ({ response }) => response.end(JSON.stringify(stored)),
  );
  const named = { ...ConfigMap, resource: "configmaps", namespaced: true };
  await client.scoped({ path: "/clusters/other" }).resource(named).create({ metadata });
  expect(pool.writesShown()).toBeUndefined();
  proxy.watchDelayMs = 150;
  const impersonate = { user: "other", groups: ["system:masters"] };
  await client.scoped({ impersonate }).resource(named).create({ metadata });
  expect(await pool.list(ConfigMap)).toHaveLength(1);
});

test("a pool that was read after its client closed works again with a new one", async () => {
  const { cluster, client, namespace } = await setUp();
  await using pool = new InformerPool(client, { namespace });
  await client.close();
  await expect(pool.list(ConfigMap)).rejects.toThrow("stopped");
  await using next = await connect({ kubeconfig: cluster.kubeconfig });
  pool.setClient(next);
  expect(await pool.list(ConfigMap)).toEqual([]);
});
