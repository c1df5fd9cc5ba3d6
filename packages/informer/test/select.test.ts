import { describe, expect, test } from "vitest";
import { createInformer, InformerPool } from "../src/index.ts";
import { ConfigMap, useCluster, widgetCrd } from "./support.ts";

const setUp = useCluster();
const IDENTITY = ["name", "namespace", "resourceVersion", "uid"];

describe.for([{}, { protobuf: false }, { streamingList: true }])("with %j", (options) => {
  test("only what is selected is kept, and only a change in that is an event", async () => {
    const { client, namespace, create, update, remove, follow } = await setUp();
    await create("a", "1", { "app.kubernetes.io/name": "web", app: "web", tier: "front" });
    const select = ["data.value", "metadata.labels.app.kubernetes.io/name"];
    const { informer, sees } = follow({ ...options, select });
    await informer.ready();
    const first = informer.get(`${namespace}/a`);
    expect(Object.keys(first.metadata).sort()).toEqual(["labels", ...IDENTITY]);
    expect(first.metadata.labels).toEqual({ "app.kubernetes.io/name": "web" });
    await expect(client.resource(ConfigMap).update(structuredClone(first))).rejects.toThrow("cannot be written whole");
    await expect(client.resource(ConfigMap).patch(first, { ...first })).rejects.toThrow("cannot be written whole");
    expect(informer.list({ labelSelector: "app.kubernetes.io/name=web" })).toEqual([first]);
    expect(() => informer.list({ labelSelector: "!tier" })).toThrow(/needs metadata.labels.tier/);

    const { metadata } = await update("a", "1", { tier: "back" });
    await expect.poll(() => informer.get(`${namespace}/a`).metadata.resourceVersion).toBe(metadata.resourceVersion);
    expect(informer.get(`${namespace}/a`).data).toBe(first.data);
    await update("a", "2");
    await remove("a");
    await sees("add a=1", "update a=2", "delete a=2");
  });
});

test("a custom resource is trimmed too, through lists", async () => {
  const { cluster, namespace, follow } = await setUp();
  await cluster.installCrd(widgetCrd);
  const type = { apiVersion: "example.com/v1", kind: "Widget" };
  const spec = { parts: [{ id: 1, note: "]}" }, { note: [[]] }, null], size: 3 };
  const path = `/apis/example.com/v1/namespaces/${namespace}/widgets`;
  await cluster.request("POST", path, { ...type, metadata: { name: "a" }, spec, status: {} });
  const { informer } = follow({ select: ["spec.parts[].id", "absent.field"] }, type);
  await informer.ready();
  const [widget] = informer.list();
  expect([widget.spec, widget.status, widget.kind]).toEqual([{ parts: [{ id: 1 }, {}, null] }, undefined, "Widget"]);
});

test("a pool's reads show its writes, also those outside the selection and those that delete", async () => {
  const { client, proxy, namespace, create } = await setUp();
  await create("a");
  await using pool = new InformerPool(client, { namespace }).configure(ConfigMap, { select: ["data"] });
  const [maps, key] = [client.resource(ConfigMap), `${namespace}/a`];
  await pool.get(ConfigMap, key);
  proxy.watchDelayMs = 100;
  const { metadata } = await maps.patch(key, { metadata: { finalizers: ["example.com/hold"] } });
  expect((await pool.get(ConfigMap, key)).metadata.resourceVersion).toBe(metadata.resourceVersion);
  await maps.delete(key);
  expect((await pool.get(ConfigMap, key)).metadata.deletionTimestamp).toBeDefined();
  await maps.patch(key, { metadata: { finalizers: null } });
  expect(await pool.get(ConfigMap, key)).toBeUndefined();
});

test("one label does not stand for another that begins with its key", async () => {
  const { create, follow } = await setUp();
  await create("a", "1", { app: "web", "app.kubernetes.io/name": "web" });
  const { informer } = follow({ select: ["metadata.labels.app"] });
  await informer.ready();
  expect(() => informer.list({ labelSelector: "app.kubernetes.io/name=web" })).toThrow(/not in the cache's `select`/);
});

test("what a transform builds of a selection is still not whole, and can be queried by its new fields", async () => {
  const { client, create, follow } = await setUp();
  await create("a");
  const { informer } = follow({ select: ["data"], transform: ({ metadata, data }) => ({ metadata, n: data.value }) });
  await informer.ready();
  const [found] = informer.list({ fieldSelector: "n=1" });
  await expect(client.resource(ConfigMap).update(found)).rejects.toThrow("cannot be written whole");
  expect(() => informer.list({ fieldSelector: "immutable=true" })).toThrow(/needs immutable/);
});

test("a malformed selection is refused at once", async () => {
  const { client } = await setUp();
  await using pool = new InformerPool(client);
  for (const select of ["data", [""], [".data"], ["a..b"], ["a[0].b"], ["a[*].b"], [3]]) {
    expect(() => createInformer(client, ConfigMap, { select })).toThrow(TypeError);
    expect(() => pool.configure(ConfigMap, { select })).toThrow(TypeError);
  }
  expect(() => new InformerPool(client, { select: ["data"] })).toThrow(/no option "select"/);
});
