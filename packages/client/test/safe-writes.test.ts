import { readFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { listenOnLoopback, startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { Client, connect } from "../src/index.ts";

const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
const Secret = { apiVersion: "v1", kind: "Secret" };
const ClusterRole = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" };
let cluster: TestCluster;
beforeAll(async () => void (cluster = await startCluster()));
afterAll(() => cluster?.stop());

async function setUp(options = {}) {
  const namespace = await cluster.createNamespace();
  const proxy = await cluster.proxy();
  const client = await connect({ kubeconfig: proxy.kubeconfig, ...options });
  onTestFinished(() => client.close());
  return { namespace, proxy, client, configMaps: client.resource(ConfigMap), metadata: { namespace, name: "a" } };
}

function stderr() {
  const spy = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return spy.mock.calls;
}

describe("an unknown field", () => {
  test.each([ConfigMap, Secret])("of a $kind is refused by name in every verb", async (type) => {
    const { client, metadata } = await setUp();
    const resource = client.resource(type);
    const typo = { dta: { password: "hunter22" } };
    const stored = await resource.create({ metadata });
    for (const write of [
      () => resource.create({ metadata: { ...metadata, name: "b" }, ...typo }),
      () => resource.update({ ...stored, ...typo }),
      () => resource.modify(stored, (draft) => Object.assign(draft, typo)),
      () => resource.patch(stored, typo),
      () => resource.patch(stored, typo, { type: "strategic" }),
      () => resource.patch(stored, [{ op: "add", path: "/dta", value: typo.dta }]),
      () => resource.apply({ metadata, ...typo }, { fieldManager: "test" }),
    ]) {
      const error = await write().catch((thrown) => thrown);
      expect(error.message).toMatch(/unknown field "dta"|\.dta: field not declared/);
      if (type === Secret) expect(inspect(error)).not.toContain("hunter22");
    }
    expect((await resource.list({ namespace: metadata.namespace })).items).toEqual([stored]);
  });

  test("does not turn a NetworkPolicy into one that allows all", async () => {
    const { client, metadata } = await setUp();
    const spec = { podSelector: {}, ingress: [{ _from: [{ podSelector: { matchLabels: { a: "b" } } }] }] };
    await expect(
      client.resource({ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy" }).create({ metadata, spec }),
    ).rejects.toThrow('unknown field "spec.ingress[0]._from"');
  });
});

describe("a warning", () => {
  test("is shown once", async () => {
    const shown = stderr();
    const { configMaps, namespace } = await setUp({ fieldValidation: "Warn" });
    for (const name of "abc") await configMaps.create({ metadata: { namespace, name }, "d,ü": 1, other: 1 });
    expect(shown.map((call) => call.at(-1))).toEqual(['unknown field "d,ü"', 'unknown field "other"']);
  });

  test("goes to onWarning instead, whose throw does not fail the request", async () => {
    const shown = stderr();
    const onWarning = vi.fn(() => null.boom);
    const { client, namespace } = await setUp({ onWarning });
    await client.resource({ apiVersion: "v1", kind: "Endpoints" }).list({ namespace });
    expect(onWarning.mock.calls).toEqual([
      [expect.stringContaining("deprecated"), `list endpoints in namespace "${namespace}"`],
    ]);
    expect(shown).toEqual([["kubeloom: onWarning threw:", expect.any(TypeError)]]);
  });
});

test("a cluster-scoped object gets no namespaced owner, but keeps one that it has", async () => {
  const { client, configMaps, metadata, namespace } = await setUp();
  const roles = client.resource(ClusterRole);
  const ownerOf = ({ apiVersion, kind, metadata: { name, uid } }) => ({ apiVersion, kind, name, uid });
  const owner = ownerOf(await configMaps.create({ metadata }));
  const owned = { metadata: { name: namespace, ownerReferences: [owner] } };
  const refused = (write) => expect(write).rejects.toThrow('ConfigMap "a" is namespaced');
  await refused(roles.create(owned));
  await refused(roles.apply(owned, { fieldManager: "test" }));
  expect(await roles.find(namespace)).toBeUndefined();

  const home = ownerOf(await client.resource({ apiVersion: "v1", kind: "Namespace" }).get(namespace));
  await roles.create({ metadata: { name: namespace, ownerReferences: [home] } });
  await refused(roles.patch(namespace, owned));
  await refused(roles.patch(namespace, [{ op: "add", path: "/metadata/ownerReferences/-", value: owner }]));
  await cluster.request("PATCH", `/apis/${ClusterRole.apiVersion}/clusterroles/${namespace}`, owned);
  const relabelled = await roles.modify(namespace, (draft) => (draft.metadata.labels = { a: "b" }));
  expect(relabelled.metadata.ownerReferences).toEqual([owner]);
});

test("selectors may be objects, and a wrong argument is an error", async () => {
  const { client, configMaps, namespace } = await setUp();
  for (const name of "abc") await configMaps.create({ metadata: { namespace, name, labels: { name } } });
  const names = async (query) => (await configMaps.list({ namespace, ...query })).items.map((o) => o.metadata.name);
  const labelSelector = { matchExpressions: [{ key: "name", operator: "In", values: ["a", "b"] }] };
  expect(await names({ labelSelector })).toEqual(["a", "b"]);
  expect(await names({ labelSelector, fieldSelector: { "metadata.name": "b" } })).toEqual(["b"]);
  const watch = configMaps.watch({ namespace, resourceVersion: "0", labelSelector: { matchLabels: { name: "c" } } });
  expect((await watch.next()).value.object.metadata.name).toBe("c");
  await watch.return();

  for (const [call, why] of [
    [() => configMaps.list(namespace), "Expected options"],
    [() => configMaps.list([namespace]), "Expected options"],
    [() => configMaps.watch(namespace).next(), "Expected options"],
    [() => configMaps.list({ namespace: "a,b" }), "not a valid namespace"],
    [() => configMaps.list({ labels: { name: "a" } }), 'no option "labels"'],
    [() => configMaps.list({ labelSelector: { name: "a" } }), "put labels under matchLabels"],
    [() => configMaps.list({ labelSelector: new Map([["name", "a"]]) }), "must be text"],
    [() => configMaps.get("a", namespace), "belongs in the key"],
    [() => configMaps.delete(undefined), "Name an object"],
    [() => client.request("/api", { query: { limit: {} } }), 'parameter "limit"'],
    [() => configMaps.delete(`${namespace}/a`, { dryrun: true }), 'no option "dryrun"'],
    [() => connect({ kubeconfig: cluster.kubeconfig, contxt: "a" }), 'no option "contxt"'],
    [() => connect(cluster.kubeconfig), "{ kubeconfig: path }"],
  ])
    await expect(call()).rejects.toThrow(why);
});

test("discovery obeys Retry-After", async () => {
  const { client, proxy, configMaps, metadata } = await setUp();
  for (const path of ["/api/v1", "/apis"]) {
    const busy = (exchange) => exchange.fail(429, { retryAfterSeconds: 0 });
    proxy.intercept((request) => request.path === path, busy, { times: 2 });
  }
  expect(await configMaps.find(metadata)).toBeUndefined();
  expect((await client.discovery.all()).failures).toEqual([]);
});

test.each(["", "Connection: Upgrade\r\nUpgrade: websocket\r\n"])("HTTP 101 with %j fails at once", async (headers) => {
  const server = createServer((socket) =>
    socket.on("error", () => {}).once("data", () => socket.write(`HTTP/1.1 101 Switching Protocols\r\n${headers}\r\n`)),
  );
  await using client = new Client({ server: `http://127.0.0.1:${await listenOnLoopback(server)}` });
  onTestFinished(() => void server.close());
  await expect(client.stream("/api/v1/pods", { query: { watch: true } })).rejects.toThrow("HTTP 101");
});

test("a credential plugin ends with the last request that waits for it", async () => {
  const pidFile = join(cluster.directory, crypto.randomUUID());
  const exec = { command: "sh", args: ["-c", 'echo $$ > "$0"; exec sleep 100', pidFile] };
  await using client = new Client({ server: cluster.url, ca: cluster.ca, exec });
  const users = [new AbortController(), new AbortController()];
  const requests = users.map(({ signal }) => client.request("/api", { signal }).catch(() => "gave up"));
  const isRunning = async () => {
    const pid = Number(await readFile(pidFile, "utf8").catch(() => 0));
    return readFile(`/proc/${pid}/stat`).then(Boolean, () => false);
  };
  await expect.poll(isRunning).toBe(true);
  users[0].abort();
  expect([await requests[0], await isRunning()]).toEqual(["gave up", true]);
  users[1].abort();
  await expect.poll(isRunning).toBe(false);
});
