import { setTimeout as sleep } from "node:timers/promises";
import { Controller } from "@kubeloom/controller";
import { splitClusterKey } from "@kubeloom/indexer";
import { startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MultiCluster } from "../src/index.ts";

const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
let server: TestCluster;
beforeAll(async () => void (server = await startCluster()));
afterAll(() => server?.stop());

const lists = (proxy) => proxy.requests.filter(({ isWatch, query }) => !isWatch || query.has("sendInitialEvents"));
const configOf = ({ url, ca, token }) => ({ server: url, ca, token });
const names = ({ items }) => items.map(({ cluster, object }) => `${cluster}/${object.metadata.name}`).sort();

/** One real server stands for several clusters, each behind a proxy of its own. */
async function scene(options = {}) {
  const namespace = await server.createNamespace();
  const errors = [];
  const fleet = new MultiCluster({ onError: (error) => errors.push(error), ...options });
  onTestFinished(() => fleet.stop());
  const add = (name, data = {}, where = namespace) =>
    server.request("POST", `/api/v1/namespaces/${where}/configmaps`, { metadata: { name }, data });
  const resources = [{ ...ConfigMap, namespace }];
  const join = async (name) => {
    const proxy = await server.proxy();
    fleet.set(name, { config: configOf(proxy), resources });
    return proxy;
  };
  const hear = (type = ConfigMap) => {
    const heard = [];
    const subscription = fleet
      .feed(type)
      .subscribe(({ type, cluster, object }) => heard.push(`${type} ${cluster}/${object.metadata.name}`));
    return { heard, subscription };
  };
  return { fleet, namespace, resources, errors, add, join, hear };
}

test("subscribers and indexes span present and future clusters, and hear deletes when one leaves", async () => {
  const { fleet, namespace, add, join, hear } = await scene();
  await add("a", { color: "red" });
  const one = await join("one");
  await fleet.ready();
  fleet.addIndex(ConfigMap, "color", ({ data }) => (data?.color ? [data.color] : []));
  const { heard, subscription } = hear();
  const changes = [];
  fleet.onCluster(({ type, cluster }) => changes.push(`${type} ${cluster}`));
  await subscription.ready();
  expect(heard).toEqual(["add one/a"]);
  await join("a|b");
  await fleet.ready();
  expect(names(await fleet.byIndex(ConfigMap, "color", "red"))).toEqual(["a|b/a", "one/a"]);
  expect(await fleet.cluster("a|b").byIndex(ConfigMap, "color", "red")).toHaveLength(1);
  fleet.delete("one");
  await expect.poll(() => heard).toEqual(["add one/a", "add a|b/a", "delete one/a"]);
  expect(changes).toEqual(["add one", "add a|b", "remove one"]);
  await expect(fleet.cluster("one").get(ConfigMap, `${namespace}/a`)).rejects.toMatchObject({ code: "NOT_MEMBER" });
  await expect.poll(() => one.connections).toBe(0);
});

test("only the difference starts or stops, and overlapping selections give each object once", async () => {
  const { fleet, namespace, resources, add, join, hear } = await scene();
  const other = await server.createNamespace();
  await Promise.all([add("a"), add("b", {}, other)]);
  const { heard } = hear();
  const proxy = await join("one");
  const config = configOf(proxy);
  await fleet.ready();
  proxy.requests.length = 0;
  const spaces = [namespace, other].map((each) => ({ apiVersion: "v1", kind: "Namespace", namespace: each }));
  fleet.set("one", { config, resources: [...resources, ...resources, { ...ConfigMap, namespace: other }, ...spaces] });
  await fleet.ready();
  expect(lists(proxy).filter(({ path }) => path.includes(namespace))).toEqual([]);
  expect(names(await fleet.list(spaces[0], { fieldSelector: "metadata.name=default" }))).toEqual(["one/default"]);
  fleet.set("one", { config, resources: [{ ...ConfigMap, namespace: other }] });
  await expect.poll(() => heard).toEqual(["add one/a", "add one/b", "delete one/a"]);
  await expect.poll(() => proxy.watches.length).toBe(1);
  expect(fleet.status("one").resources).toMatchObject([
    { kind: "ConfigMap", namespace: other, state: "live", size: 1 },
  ]);
  // What is not watched is not reported as absent.
  expect(await fleet.cluster("one").get(ConfigMap, `${namespace}/a`)).toMatchObject({ metadata: { name: "a" } });
  expect(await fleet.cluster("one").list(ConfigMap, { namespace })).toHaveLength(1);
});

test("a dead, forbidden or misconfigured cluster delays nobody, and is among the failures", async () => {
  const { fleet, namespace, resources, add, join, hear } = await scene({ syncWaitMs: 100 });
  await add("a");
  const dead = await server.proxy();
  dead.silence();
  fleet.set("dead", { config: configOf(dead), resources });
  fleet.set("denied", { config: configOf(await server.createUser()), resources });
  fleet.set("broken", { config: { server: "ftp://127.0.0.1" }, resources });
  const flaky = await join("flaky");
  await hear().subscription.ready();
  const summary = async () => {
    const results = await fleet.list(ConfigMap);
    return [names(results), results.failures.map(({ cluster, error, stale }) => `${cluster} ${stale || error.code}`)];
  };
  await expect.poll(summary).toEqual([["flaky/a"], ["dead NOT_SYNCED", "denied FORBIDDEN", "broken BAD_CONFIG"]]);
  await expect(fleet.cluster("denied").get(ConfigMap, `${namespace}/a`)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(fleet.cluster("broken").list(ConfigMap)).rejects.toMatchObject({ code: "BAD_CONFIG" });
  flaky.refuse();
  await expect.poll(summary).toEqual([["flaky/a"], expect.arrayContaining(["flaky true"])]);
});

test("new credentials need no relist, and a new address tells only of real differences", async () => {
  const { fleet, resources, add, join, hear } = await scene();
  await add("a");
  const { heard } = hear();
  const first = await join("one");
  await fleet.ready();
  const user = await server.createUser([{ apiGroups: [""], resources: ["configmaps"], verbs: ["list", "watch"] }]);
  first.requests.length = 0;
  fleet.set("one", { config: { ...configOf(first), token: user.token }, resources });
  await add("b");
  await expect.poll(() => heard).toEqual(["add one/a", "add one/b"]);
  expect(lists(first)).toEqual([]);
  await join("one");
  await add("c");
  await expect.poll(() => heard).toEqual(["add one/a", "add one/b", "add one/c"]);
  await expect.poll(() => first.connections).toBe(0);
});

test("clusters start one after another", async () => {
  const { fleet, join } = await scene({ staggerMs: 3_600_000 });
  await join("first");
  const second = await join("second");
  await expect.poll(() => fleet.status("first").resources[0].state).toBe("live");
  expect([fleet.status("second").resources[0].state, second.connections]).toEqual(["syncing", 0]);
});

test("calls to an async subscriber never overlap, across clusters, and its ready() waits for them", async () => {
  const { fleet, add, join } = await scene({ syncWaitMs: 30_000 });
  await Promise.all([add("a"), add("b")]);
  await Promise.all([join("one"), join("two")]);
  const log = [];
  const subscription = fleet.feed(ConfigMap).subscribe(async ({ initial }) => {
    log.push(`in ${initial}`);
    await sleep(10);
    log.push("out");
  });
  await subscription.ready();
  expect(log).toEqual(Array(4).fill(["in true", "out"]).flat());
});

test("a controller runs on the kinds that it names, and reads its own writes", async () => {
  const { fleet, namespace, add } = await scene();
  const proxy = await server.proxy();
  proxy.watchDelayMs = 150;
  await add("counted", { count: "0" });
  const seen = [];
  const controller = new Controller({
    name: "count",
    for: fleet.feed(ConfigMap),
    async reconcile(clusterKey) {
      const { cluster, key } = splitClusterKey(clusterKey);
      if (key !== `${namespace}/counted`) return;
      const view = fleet.cluster(cluster);
      const count = Number((await view.get(ConfigMap, key)).data.count);
      seen.push(count);
      if (count === 2) return;
      await view.client.resource(ConfigMap).patch(key, { data: { count: `${count + 1}` } });
      return { requeueAfterMs: 0 };
    },
  });
  const running = controller.run();
  fleet.set("late", { config: configOf(proxy) });
  await expect.poll(() => seen.slice(0, 3)).toEqual([0, 1, 2]);
  await controller.stop();
  await running;
});

test("after a stop nothing is heard, and no connection remains", async () => {
  const { fleet, add, join, hear } = await scene();
  await add("a");
  const { heard } = hear();
  const proxy = await join("one");
  await expect.poll(() => heard).toEqual(["add one/a"]);
  await fleet.stop();
  await expect.poll(() => proxy.connections).toBe(0);
  expect(heard).toEqual(["add one/a"]);
  await expect(fleet.list(ConfigMap)).rejects.toMatchObject({ code: "CLOSED" });
});
