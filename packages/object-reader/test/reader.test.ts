import { connect, type Client } from "@kubeloom/client";
import { startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { ObjectReader } from "../src/index.ts";

const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
let cluster: TestCluster;
let admin: Client;

beforeAll(async () => {
  cluster = await startCluster();
  admin = await connect({ kubeconfig: cluster.kubeconfig });
});

afterAll(async () => {
  await admin?.close();
  await cluster?.stop();
});

async function setUp(options = {}, token?: string) {
  const namespace = await cluster.createNamespace();
  const proxy = await cluster.proxy({ token });
  const client = await connect({ kubeconfig: proxy.kubeconfig });
  const [woken, fallbacks] = [[], []];
  const reader = new ObjectReader(client, {
    onChange: (owner) => woken.push(owner),
    onFallback: (each) => fallbacks.push(each),
    ...options,
  });
  onTestFinished(async () => {
    await reader.stop();
    await client.close();
  });
  const at = (name, resource = "configmaps") => ({ version: "v1", resource, namespace, name });
  return {
    namespace,
    proxy,
    client,
    reader,
    woken,
    fallbacks,
    at,
    put: (name, a = "1", by = admin) =>
      by.resource(ConfigMap).apply({ metadata: { namespace, name }, data: { a } }, { fieldManager: "test" }),
    remove: (name) => admin.resource(ConfigMap).delete({ namespace, name }),
    value: async (name) => (await reader.get(at(name))).object?.data.a,
    gets: (name) => proxy.requests.filter(({ method, path }) => method === "GET" && path.endsWith(`/${name}`)).length,
    watch: async (owner, address) => {
      reader.register(owner, address);
      await expect.poll(() => reader.isWatched(address)).toBe(true);
      woken.length = 0;
    },
  };
}

test("a read gives the object and its Available condition", async () => {
  const { reader, proxy, at, put } = await setUp();
  const conditionOf = async (address) => Object.values((await reader.get(address)).condition).join("|");
  expect(await conditionOf({ ...at("a"), resource: "" })).toBe(
    "Available|Unknown|IncompleteResourceMeta|Resource meta is incomplete",
  );
  expect(proxy.requests).toEqual([]);
  expect(await conditionOf(at("a"))).toBe("Available|False|ResourceNotAvailable|Resource is not available");
  await put("a");
  expect(await conditionOf(at("a"))).toBe("Available|True|ResourceAvailable|Resource is available");
  proxy.intercept(
    () => true,
    (exchange) => exchange.fail(500),
  );
  expect(await conditionOf(at("a"))).toBe(
    "Available|Unknown|FetchingResourceFailed|Failed to fetch resource: injected",
  );
  expect((await reader.get(at("../secrets/a"))).error.message).toContain("not a valid name");
});

test("until a watch has synced, reads go to the server; after that, none does", async () => {
  const { reader, proxy, woken, at, put, value, gets } = await setUp();
  await put("a");
  const held = [];
  const stopHolding = proxy.intercept(
    ({ path }) => path.endsWith("/configmaps"),
    (exchange) => held.push(exchange),
  );
  reader.register("w", at("a"));
  expect([await value("a"), gets("a")]).toEqual(["1", 1]);
  await expect.poll(() => held.length).toBeGreaterThan(0);
  stopHolding();
  for (const exchange of held) exchange.forward();
  await expect.poll(() => woken).toEqual(["w"]);
  expect([await value("a"), await value("unregistered"), gets("a"), gets("unregistered")]).toEqual([
    "1",
    undefined,
    1,
    0,
  ]);
});

test("a forbidden watch falls back to live reads, and is reported once", async () => {
  const user = await cluster.createUser([{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }]);
  const { reader, fallbacks, namespace, at, put, value } = await setUp({}, user.token);
  await put("a");
  reader.register("w", at("a"));
  await expect
    .poll(() => fallbacks)
    .toMatchObject([
      { reason: "failure", path: `/api/v1/namespaces/${namespace}/configmaps`, error: { code: "FORBIDDEN" } },
    ]);
  expect(await value("a")).toBe("1");
  await user.grant([{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] }]);
  await expect.poll(() => reader.isWatched(at("a"))).toBe(true);
  expect(fallbacks).toHaveLength(1);
});

test("cluster-scoped objects are found in their watch, and wake their owners", async () => {
  const { reader, woken, namespace, gets, watch } = await setUp();
  const address = { version: "v1", resource: "namespaces", name: namespace };
  await watch("w", address);
  await cluster.request("PATCH", `/api/v1/namespaces/${namespace}`, { metadata: { labels: { a: "b" } } });
  await expect.poll(() => woken).toEqual(["w"]);
  expect([(await reader.get(address)).object.metadata.labels.a, gets(namespace)]).toEqual(["b", 0]);
});

test("past the cap, a registration is reported, reads live, and gets the next free informer", async () => {
  const { reader, proxy, fallbacks, at, put, value, watch } = await setUp({ maxInformers: 1 });
  await watch("first", at("s", "services"));
  await put("a");
  expect([reader.register("second", at("a")), reader.register("third", at("b"))]).toEqual([false, false]);
  expect([fallbacks.map(({ reason }) => reason), await value("a"), proxy.watches.length]).toEqual([["limit"], "1", 1]);
  reader.release("first");
  await expect.poll(() => reader.isWatched(at("a"))).toBe(true);
  await expect.poll(() => proxy.watches.map(({ path }) => path.split("/").at(-1))).toEqual(["configmaps"]);
});

test("an add, update or delete wakes exactly the owners of that object, which need not exist yet", async () => {
  const { reader, proxy, woken, at, put, remove, watch } = await setUp();
  await watch("x", at("a"));
  for (const [owner, name] of [
    ["x", "a"],
    ["y", "a"],
    ["z", "b"],
  ])
    reader.register(owner, at(name));
  await put("a");
  await put("nobodys");
  await put("a", "2");
  await remove("a");
  await put("b");
  await expect.poll(() => woken).toEqual(["x", "y", "x", "y", "x", "y", "z"]);
  expect(proxy.watches).toHaveLength(1);
});

test("a stale watch is not served, and a deletion that only a relist finds wakes the owner", async () => {
  const { reader, proxy, woken, fallbacks, at, put, remove, value, watch } = await setUp();
  await put("a");
  await watch("w", at("a"));
  proxy.intercept(
    ({ path }) => path.endsWith("/configmaps"),
    (exchange) => exchange.fail(503),
  );
  proxy.closeWatches();
  await expect.poll(() => fallbacks).toHaveLength(1);
  await put("a", "2");
  expect(await value("a")).toBe("2");
  await remove("a");
  proxy.heal();
  proxy.intercept(
    ({ isWatch }) => isWatch,
    (exchange) => exchange.fail(410, { inStream: true }),
    { times: 1 },
  );
  await expect.poll(() => woken).toContain("w");
  await expect.poll(async () => [reader.isWatched(at("a")), await value("a")]).toEqual([true, undefined]);
});

test("an informer outlives the owner and the read that came first, and stops with its last registration", async () => {
  const { reader, proxy, woken, at, put, watch } = await setUp();
  await watch("first", at("a"));
  await expect(reader.get(at("a"), { signal: AbortSignal.abort(new Error("over")) })).rejects.toThrow("over");
  reader.replace("second", [at("a"), at("b"), at("s", "services")]);
  reader.unregister("first", at("a"));
  reader.unregister("first", at("a"));
  reader.replace("second", [at("b")]);
  await put("a");
  await put("b");
  await expect.poll(() => woken).toEqual(["second"]);
  expect(
    proxy.requests.filter(({ isWatch, path }) => isWatch && path.endsWith("/configmaps")).length,
  ).toBeLessThanOrEqual(2);
  reader.release("second");
  await expect.poll(() => proxy.watches).toEqual([]);
});

test("objects are frozen, a read that meets an unregister is sound, and a failed registration leaves nothing", async () => {
  const { reader, at, put, value, watch } = await setUp();
  await put("a");
  expect(() => reader.register("w", at("a/b"))).toThrow(TypeError);
  expect(() => reader.replace("w", [at("a"), at("")])).toThrow(TypeError);
  expect(reader.pool.informers).toEqual([]);
  const live = await reader.get(at("a"));
  await watch("w", at("a"));
  const cached = reader.get(at("a"));
  reader.release("w");
  for (const { object } of [live, await cached]) expect(() => (object.data.a = "2")).toThrow(TypeError);
  expect(await value("a")).toBe("1");
});

test("a Secret is watched by name, so rights to that one are enough and no other is held", async () => {
  const rule = { apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "watch"], resourceNames: ["mine"] };
  const { reader, namespace, at, watch } = await setUp({}, (await cluster.createUser([rule])).token);
  for (const name of ["mine", "other"])
    await cluster.request("POST", `/api/v1/namespaces/${namespace}/secrets`, { metadata: { name } });
  await watch("w", at("mine", "secrets"));
  expect(reader.pool.informers.map(({ size }) => size)).toEqual([1]);
  expect((await reader.get(at("other", "secrets"))).error.code).toBe("FORBIDDEN");
});

test("a read shows the client's own write before the watch does", async () => {
  const { proxy, client, at, put, value, watch } = await setUp();
  await watch("w", at("a"));
  proxy.watchDelayMs = 2000;
  await put("a", "own", client);
  expect(await value("a")).toBe("own");
});

test("a callback that throws harms no other owner, and a stopped reader refuses work", async () => {
  const [calls, errors, stopping] = [[], [], new AbortController()];
  const onChange = (owner) => {
    calls.push(owner);
    if (owner === "bad") throw new Error("oops");
  };
  const { reader, proxy, at } = await setUp({
    onChange,
    onError: (error) => errors.push(error.message),
    signal: stopping.signal,
  });
  for (const owner of ["bad", "good"]) reader.register(owner, at("a"));
  await expect.poll(() => [calls, errors]).toEqual([["bad", "good"], ["oops"]]);
  stopping.abort();
  await expect.poll(() => proxy.watches).toEqual([]);
  expect(() => reader.register("w", at("a"))).toThrow("has stopped");
  await expect(reader.get(at("a"))).rejects.toMatchObject({ code: "CLOSED" });
});
