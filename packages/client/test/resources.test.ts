import { KubeConfig } from "@kubernetes/client-node";
import { collectGarbage, startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { getEventListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { constants, gzipSync } from "node:zlib";
import { ApiError, Client, connect, edit } from "../src/index.ts";
import { IncomingResponse } from "../src/transport/byte-stream.ts";

const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
const Widget = { apiVersion: "example.com/v1", kind: "Widget" };
let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

async function setUp(proxyOptions = {}) {
  const namespace = await cluster.createNamespace();
  const proxy = await cluster.proxy(proxyOptions);
  const client = await connect({ kubeconfig: proxy.kubeconfig });
  onTestFinished(() => client.close());
  return { namespace, proxy, client, configMaps: client.resource(ConfigMap), metadata: { namespace, name: "a" } };
}

describe.each([
  ["h2", {}],
  ["http/1.1", { http1: true }],
])("over %s", (protocol, proxyOptions) => {
  test("objects are created, read, changed and deleted on one connection", async () => {
    const { client, proxy, configMaps, metadata, namespace } = await setUp(proxyOptions);
    expect(proxy.connections).toBe(0);
    const created = await configMaps.create({ metadata, data: { a: "é" } });
    expect(await configMaps.get(`${namespace}/a`)).toEqual(created);
    await expect(configMaps.create({ metadata })).rejects.toMatchObject({
      code: "ALREADY_EXISTS",
      status: { reason: "AlreadyExists" },
    });
    await configMaps.update({ ...created, data: { a: "1" } });
    await expect(configMaps.update(created)).rejects.toMatchObject({ code: "CONFLICT", statusCode: 409 });
    await configMaps.patch(metadata, { data: { b: "2" } });
    await configMaps.patch(metadata, [{ op: "add", path: "/data/c", value: "3" }]);
    await configMaps.patch(metadata, { data: { a: null } }, { type: "strategic" });
    expect((await configMaps.list({ namespace })).items).toMatchObject([{ ...ConfigMap, data: { b: "2", c: "3" } }]);
    await expect(configMaps.delete(metadata, { preconditions: { uid: "other" } })).rejects.toMatchObject({
      code: "CONFLICT",
    });
    await configMaps.delete(created);
    await expect(configMaps.get(metadata)).rejects.toBeInstanceOf(ApiError);
    expect(await configMaps.find(metadata)).toBeUndefined();
    expect([await client.protocol(), proxy.connections]).toEqual([protocol, 1]);
  });

  test("more than 100 watches work at once, and close() ends them all", async () => {
    const { client, proxy, configMaps, metadata, namespace } = await setUp(proxyOptions);
    const { resourceVersion } = (await configMaps.list({ namespace })).metadata;
    const watches = Array.from({ length: 130 }, () => configMaps.watch({ namespace, resourceVersion }));
    const firsts = Promise.all(watches.map((watch) => watch.next()));
    await expect.poll(() => proxy.watches.length).toBe(130);
    await configMaps.create({ metadata });
    expect(new Set((await firsts).map(({ value }) => value.type))).toEqual(new Set(["ADDED"]));
    if (protocol === "h2") expect(proxy.connections).toBe(2);
    await client.close();
    await expect(watches[0].next()).rejects.toMatchObject({ code: "CLOSED" });
    await expect(configMaps.get(metadata)).rejects.toMatchObject({ code: "CLOSED" });
    await expect.poll(() => proxy.connections).toBe(0);
  });

  test("an abort ends a request, and a cut answer is a failure", async () => {
    const { proxy, configMaps, metadata } = await setUp(proxyOptions);
    await configMaps.create({ metadata });
    proxy.intercept(
      () => true,
      () => {},
      { times: 1 },
    );
    await expect(configMaps.get(metadata, { signal: AbortSignal.timeout(200) })).rejects.toMatchObject({
      name: "TimeoutError",
    });
    proxy.intercept(
      () => true,
      (exchange) => exchange.forward({ resetAfterBytes: 20 }),
    );
    await expect(configMaps.get(metadata)).rejects.toMatchObject({ code: "CONNECTION_FAILED" });
  });
});

test("the server's own limit on streams is met with further connections", async () => {
  await using client = await connect({ kubeconfig: cluster.kubeconfig });
  const streams = await Promise.all(
    Array.from({ length: 250 }, () =>
      client.stream("/api/v1/namespaces", { query: { watch: true, resourceVersion: "0" } }),
    ),
  );
  expect(streams.filter(({ statusCode }) => statusCode === 200)).toHaveLength(250);
});

test("a client-node KubeConfig works", async () => {
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromFile(cluster.kubeconfig);
  await using client = new Client(kubeConfig);
  expect(await client.resource({ apiVersion: "v1", kind: "Namespace" }).get("default")).toMatchObject({
    kind: "Namespace",
  });
  expect(() => new Client(new KubeConfig())).toThrow("no current cluster");
});

test("server-side apply reports conflicts, and takes over with force", async () => {
  const { configMaps, metadata } = await setUp();
  const first = await configMaps.apply({ metadata, data: { a: "1" } }, { fieldManager: "one" });
  const other = { ...first, data: { a: "2" } };
  await expect(configMaps.apply(other, { fieldManager: "two" })).rejects.toMatchObject({ code: "CONFLICT" });
  expect(await configMaps.apply(other, { fieldManager: "two", force: true })).toMatchObject({ data: { a: "2" } });
});

test("modify() loses no concurrent change", async () => {
  const { configMaps, metadata } = await setUp();
  await configMaps.create({ metadata, data: { count: "0" } });
  await Promise.all(
    Array.from({ length: 6 }, () => configMaps.modify(metadata, ({ data }) => (data.count = String(+data.count + 1)))),
  );
  expect((await configMaps.get(metadata)).data).toEqual({ count: "6" });
});

test("deleting an object that was read does not delete its successor", async () => {
  const { configMaps, metadata } = await setUp();
  const old = await configMaps.create({ metadata });
  await configMaps.delete(metadata);
  await configMaps.create({ metadata });
  await expect(configMaps.delete(old)).rejects.toMatchObject({ code: "CONFLICT" });
});

test("subresources work, and writing back loses no field", async () => {
  const { client, metadata } = await setUp();
  const ranges = client.resource({ apiVersion: "v1", kind: "LimitRange" });
  await ranges.create({ metadata, spec: { limits: [{ type: "Container", default: { cpu: "1" } }] } });
  expect(await ranges.update(edit(await ranges.get(metadata)))).toMatchObject({
    spec: { limits: [{ default: { cpu: "1" } }] },
  });
  const pods = client.resource({ apiVersion: "v1", kind: "Pod" });
  await pods.create({ metadata, spec: { containers: [{ name: "a", image: "a" }] } });
  await pods.patch(metadata, { status: { message: "hello" } }, { subresource: "status" });
  await pods.create({ metadata, target: { name: "n1" } }, { subresource: "binding" });
  expect(await pods.get(metadata)).toMatchObject({ spec: { nodeName: "n1" }, status: { message: "hello" } });
});

test("discovery learns a new kind, and a write never stores a rounded integer", async () => {
  const { client, metadata, namespace } = await setUp();
  const widgets = client.resource(Widget);
  await expect(widgets.list()).rejects.toMatchObject({ code: "UNKNOWN_KIND" });
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await cluster.installCrd({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "widgets.example.com" },
    spec: {
      group: "example.com",
      scope: "Namespaced",
      names: { plural: "widgets", kind: "Widget" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  await widgets.create({ metadata, spec: { ids: [9007199254740993n], most: 9223372036854775807n, float: 1e30 } });
  await widgets.modify(metadata, ({ spec }) => (spec.note = "changed"));
  const stored = await client.text(`/apis/example.com/v1/namespaces/${namespace}/widgets/a`);
  expect(stored).toContain(
    '"spec":{"float":1e+30,"ids":[9007199254740993],"most":9223372036854775807,"note":"changed"}',
  );
  const { spec } = await widgets.get(metadata);
  await expect(widgets.create({ metadata: { namespace, name: "copy" }, spec })).rejects.toMatchObject({
    code: "INEXACT_INTEGER",
  });
  await expect(widgets.patch(metadata, { spec: { moved: spec.most } })).rejects.toMatchObject({
    code: "INEXACT_INTEGER",
  });
});

test("aggregated and legacy discovery agree, and survive a broken group", async () => {
  const { client, proxy } = await setUp();
  const spec = {
    group: "broken.example.com",
    version: "v1",
    groupPriorityMinimum: 1,
    versionPriority: 1,
    service: { namespace: "default", name: "absent" },
    insecureSkipTLSVerify: true,
  };
  await cluster.request("POST", "/apis/apiregistration.k8s.io/v1/apiservices", {
    metadata: { name: "v1.broken.example.com" },
    spec,
  });
  await expect
    .poll(async () => (await client.discovery.all()).failures)
    .toMatchObject([{ apiVersion: "broken.example.com/v1" }]);
  proxy.requests.length = 0;
  const aggregated = await client.discovery.all();
  expect(proxy.requests).toHaveLength(3);
  proxy.intercept(
    () => true,
    (exchange) => {
      exchange.headers.accept = "application/json";
      exchange.forward();
    },
  );
  const legacy = await client.discovery.all();
  const names = ({ resources }) =>
    resources
      .map(
        (each) => `${each.apiVersion} ${each.kind} ${each.resource} ${each.namespaced} ${each.subresources.toSorted()}`,
      )
      .sort();
  expect(names(legacy)).toEqual(names(aggregated));
  expect(names(legacy)).toContain("apps/v1 Deployment deployments true scale,status");
  expect(legacy.failures).toHaveLength(1);
});

test("names and selectors cannot address anything else", async () => {
  const { client, proxy, configMaps, namespace } = await setUp();
  for (const name of ["../x", "..", ".", "", "a/b", "%2e%2e"]) {
    await expect(configMaps.get({ namespace, name })).rejects.toThrow("not a valid name");
    await expect(configMaps.delete({ namespace: name || "..", name: "a" })).rejects.toThrow("not a valid namespace");
  }
  await expect(configMaps.get("a")).rejects.toThrow("live in namespaces");
  expect(() => client.scoped({ path: "/clusters/../x" })).toThrow("not a valid path segment");
  const roles = client.resource({ apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" });
  const name = "odd: name?watch=true#é&";
  await roles.create({ metadata: { name } });
  expect((await roles.get(name)).metadata.name).toBe(name);
  await expect(configMaps.list({ labelSelector: "a=b&watch=true" })).rejects.toMatchObject({ code: "BAD_REQUEST" });
  expect(proxy.requests.filter(({ isWatch }) => isWatch)).toEqual([]);
});

test("Retry-After is obeyed, but a write that may have gone through is not repeated", async () => {
  const { proxy, configMaps, metadata } = await setUp();
  const isPost = ({ method }) => method === "POST";
  proxy.intercept(isPost, (exchange) => exchange.fail(504, { retryAfterSeconds: 0 }), { times: 1 });
  await expect(configMaps.create({ metadata })).rejects.toMatchObject({ statusCode: 504 });
  proxy.intercept(isPost, (exchange) => exchange.fail(429, { retryAfterSeconds: 1 }), { times: 1 });
  await configMaps.create({ metadata });
  const [, refused, accepted] = proxy.requests.filter(isPost);
  expect(accepted.at - refused.at).toBeGreaterThanOrEqual(990);
});

test("a redirect is not followed, and a gateway's page is not quoted", async () => {
  const { client, proxy } = await setUp();
  const elsewhere = await cluster.proxy();
  proxy.intercept(
    () => true,
    ({ response }) => response.writeHead(307, { location: `${elsewhere.url}/version` }).end(),
    { times: 1 },
  );
  await expect(client.request("/version")).rejects.toThrow("never followed");
  expect(elsewhere.requests).toEqual([]);
  for (const code of [200, 502]) {
    proxy.intercept(
      () => true,
      ({ response, headers }) => response.writeHead(code).end(`<p>${headers.authorization}`),
      { times: 1 },
    );
    expect(inspect([await client.request("/version").catch((error) => error), client], { depth: 9 })).not.toContain(
      cluster.token,
    );
  }
});

test("a refused Secret's data is in no error", async () => {
  const { client, metadata } = await setUp();
  const secrets = client.resource({ apiVersion: "v1", kind: "Secret" });
  await secrets.create({ metadata, stringData: { password: "hunter2" } });
  const error = await secrets.patch(metadata, { data: { other: 5 } }).catch((thrown) => thrown);
  expect(error.code).toBe("INVALID");
  expect(inspect(error, { depth: 9 })).not.toContain(btoa("hunter2"));
});

test("a 4 MB answer over a 50 ms link takes few round trips", async () => {
  const { client, proxy } = await setUp();
  await client.request("/version");
  proxy.latencyMs = 25;
  const windows = Promise.withResolvers();
  proxy.intercept(
    () => true,
    ({ response }) => {
      const { session } = response.stream;
      windows.resolve([session.remoteSettings.initialWindowSize, session.state.remoteWindowSize]);
      response.end("x".repeat(4e6));
    },
  );
  expect(await client.text("/long")).toHaveLength(4e6);
  // With windows this wide, the server never waits for an acknowledgement.
  expect(Math.min(...(await windows.promise))).toBeGreaterThan(4e6);
});

test("edit() separates shared parts", () => {
  const shared = Object.freeze({ a: Object.freeze([1]) });
  const copy = edit(Object.freeze({ one: shared, two: shared, ...JSON.parse('{"__proto__":{"x":1}}') }));
  copy.one.a.push(2);
  expect(JSON.stringify(copy)).toBe('{"one":{"a":[1,2]},"two":{"a":[1]},"__proto__":{"x":1}}');
});

test("a finished request leaves no listener on its signal", async () => {
  const { configMaps, metadata } = await setUp();
  const signal = AbortSignal.any([new AbortController().signal]);
  await configMaps.find(metadata, { signal });
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test("an open compressed stream keeps nothing that was read, and does no work while quiet", async () => {
  const { client, proxy } = await setUp();
  const body = gzipSync("x".repeat(1e6), { finishFlush: constants.Z_SYNC_FLUSH });
  proxy.intercept(
    () => true,
    ({ response }) => response.writeHead(200, { "content-encoding": "gzip" }).write(body),
  );
  using stream = await client.stream("/watch");
  const buffers = [];
  const readOnce = async () => {
    const chunks = await stream.read();
    buffers.push(...chunks.map(({ buffer }) => new WeakRef(buffer)));
    return Buffer.concat(chunks).length;
  };
  for (let bytes = 0; bytes < 1e6;) bytes += await readOnce();
  using reads = vi.spyOn(IncomingResponse.prototype, "read");
  await sleep(300);
  expect.soft(reads.mock.calls.length).toBeLessThan(3);
  await stream.read({ maxWaitMs: 1 });
  collectGarbage();
  expect(buffers[0].deref() === undefined).toBe(true);
});
