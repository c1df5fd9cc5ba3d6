import { loadConfig } from "@kubeloom/client";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from "vitest";
import { WorkspaceProvider } from "../src/index.ts";
import { byColor, clientFor, names, startShards, Widget, workspace } from "./support.ts";

const Slice = { apiVersion: "apis.kcp.io/v1alpha1", kind: "APIExportEndpointSlice" };

let kcp, config, urls;
beforeAll(async () => {
  kcp = await startShards(2);
  config = await loadConfig({ kubeconfig: kcp.kubeconfig });
  urls = kcp.shards.map(({ virtualUrl }) => virtualUrl);
});
afterEach(async () => {
  for (const { proxy, backing } of kcp.shards) {
    proxy.heal();
    await backing.request("DELETE", "/apis/apis.kcp.io/v1alpha1/apibindings");
  }
  await kcp.publish(urls);
});
afterAll(() => kcp?.stop());

function open(options = {}) {
  const [errors, changes, events] = [[], [], []];
  const onError = (error) => errors.push(error);
  const provider = new WorkspaceProvider(config, { endpointSlice: kcp.exportName, onError, ...options });
  onTestFinished(() => provider.stop());
  provider.onCluster(({ type, cluster }) => changes.push(`${type} ${cluster}`));
  const follow = () => provider.feed(Widget).subscribe(({ type, key }) => void events.push(`${type} ${key}`));
  return { provider, errors, changes, events, follow };
}

/** A workspace that binds the export and has one widget. */
async function bound(shard, options) {
  const made = await workspace(kcp, shard);
  await made.put(Widget, "default/w", { color: "red" });
  await kcp.bind(made.name, options);
  return { ...made, key: `${made.name}|default/w` };
}

const clustersOf = ({ items }) => items.map(({ cluster }) => cluster).sort();
const sorted = (...workspaces) => workspaces.map(({ name }) => String(name)).sort();
const widgetWatches = () => kcp.shards.map(({ proxy }) => proxy.watches.filter(isWidgets).length);
const isWidgets = ({ path }) => path.endsWith("/clusters/*/apis/example.com/v1/widgets");

test("reads join the shards, over one watch each, and leave out what is not engaged", async () => {
  const [a, b, c, unready] = await Promise.all([bound(0), bound(0), bound(1), bound(1, { ready: false })]);
  const { provider, events, follow, errors } = open();
  provider.addIndex(Widget, "color", byColor);
  const early = provider.cluster(c.name).get(Widget, "default/w");
  await follow().ready();
  expect(events.map(String).sort()).toEqual([a, b, c].map(({ key }) => `add ${key}`).sort());
  expect(await early).toMatchObject({ color: "red" });

  const all = await provider.list(Widget);
  expect([clustersOf(all), all.failures]).toEqual([sorted(a, b, c), []]);
  expect(clustersOf(await provider.byIndex(Widget, "color", "red"))).toEqual(sorted(a, b, c));
  expect(names(await provider.cluster(c.name).byIndex(Widget, "color", "red"))).toEqual(["w"]);
  await expect(provider.cluster(unready.name).list(Widget)).rejects.toMatchObject({ code: "NOT_MEMBER" });
  expect(() => provider.cluster(unready.name).client).toThrow(/not a member/);
  await expect(provider.list(Widget, { labelSelector: "in in in" })).rejects.toThrow(/selector/i);
  await expect(provider.byIndex(Widget, "size", "1")).rejects.toThrow(/no index called "size"/);
  await expect.poll(widgetWatches).toEqual([1, 1]);
  expect([provider.feed(Widget).status.state, errors]).toEqual(["live", []]);

  await provider.stop();
  await expect.poll(() => kcp.shards.flatMap(({ proxy }) => proxy.watches)).toEqual([]);
  expect(events).toHaveLength(3);
  await expect(provider.list(Widget)).rejects.toMatchObject({ code: "CLOSED" });
  await expect(provider.cluster(a.name).list(Widget)).rejects.toThrow(/has stopped/);
});

test("a cluster is engaged while its binding is ready, and its objects come and go with it", async () => {
  const a = await bound(1, { ready: false });
  const { provider, changes, events, follow } = open();
  await follow().ready();
  expect(provider.clusters).toEqual([]);
  await kcp.bind(a.name);
  await expect.poll(() => events).toEqual([`add ${a.key}`]);
  await kcp.bind(a.name, { ready: false });
  await expect.poll(() => events).toEqual([`add ${a.key}`, `delete ${a.key}`]);
  expect(changes).toEqual([`add ${a.name}`, `remove ${a.name}`]);
  await expect(provider.cluster(a.name).get(Widget, "default/w")).rejects.toMatchObject({ code: "NOT_MEMBER" });
});

test("of several bindings, only the ready ones keep a cluster engaged", async () => {
  const a = await bound(0);
  await kcp.bind(a.name, { name: "second" });
  await kcp.bind(a.name, { name: "unready", ready: false });
  const { provider, changes } = open();
  await provider.ready();
  await kcp.unbind(a.name);
  const later = await bound(0);
  await expect.poll(() => changes).toEqual([`add ${a.name}`, `add ${later.name}`]);
  await kcp.unbind(a.name, { name: "second" });
  await expect.poll(() => provider.clusters).toEqual([later.name]);
});

test("a shard that leaves the slice is heard as deletes, and one that joins gets the feeds and indexes", async () => {
  const [a, b] = await Promise.all([bound(0), bound(1)]);
  await kcp.publish([]);
  const { provider, events, follow } = open();
  provider.addIndex(Widget, "color", byColor);
  await follow().ready();
  expect(await provider.list(Widget)).toEqual({ items: [], failures: [] });

  await kcp.publish([urls[0], `${urls[0]}/`]);
  await expect.poll(() => events).toEqual([`add ${a.key}`]);
  expect(provider.shards).toHaveLength(1);
  await kcp.publish([urls[1]]);
  await expect.poll(() => events).toEqual([`add ${a.key}`, `delete ${a.key}`, `add ${b.key}`]);
  expect(clustersOf(await provider.byIndex(Widget, "color", "red"))).toEqual([b.name]);
  await expect.poll(widgetWatches).toEqual([0, 1]);
});

test("a cluster behind two URLs is engaged once, and moves when the first goes", async () => {
  const a = await bound(1);
  const { provider, events, follow } = open();
  await follow().ready();
  const alias = urls[1].replace("127.0.0.1", "localhost");
  await kcp.publish([urls[1], alias]);
  await expect.poll(() => provider.shards.map(({ url }) => url)).toEqual([urls[1], alias]);
  expect(clustersOf(await provider.list(Widget))).toEqual([a.name]);
  expect(events).toEqual([`add ${a.key}`]);
  await kcp.publish([alias]);
  await expect.poll(() => provider.cluster(a.name).client.url).toBe(`${alias}/clusters/${a.name}`);
  await provider.cluster(a.name).get(Widget, "default/w");
  await a.client.resource(Widget).patch("default/w", { color: "blue" });
  await expect.poll(() => events.at(-1)).toBe(`update ${a.key}`);
});

test("a binding and the slice that were deleted during a gap in the watch are both noticed", async () => {
  const [a, b] = await Promise.all([bound(0), bound(1)]);
  const { provider, events, follow, errors } = open();
  await follow().ready();
  let expire = kcp.shards[1].withholdEvents();
  await kcp.unbind(b.name);
  expire();
  await expect.poll(() => provider.clusters).toEqual([a.name]);

  expire = kcp.shards[0].withholdEvents();
  await clientFor(kcp, kcp.url).resource(Slice).delete(kcp.exportName);
  expire();
  await expect.poll(() => events.slice(2)).toEqual([`delete ${b.key}`, `delete ${a.key}`]);
  expect(provider.shards).toEqual([]);
  expect(errors.at(-1).message).toMatch(/There is no APIExportEndpointSlice "example"/);
  await kcp.publish(urls);
  await expect.poll(() => provider.clusters).toEqual([a.name]);
});

test("a shard that is not serving yet is retried with no further event, and holds up no other", async () => {
  const [a, b] = await Promise.all([bound(0), bound(1)]);
  const recover = kcp.shards[1].failDiscovery();
  onTestFinished(recover);
  const { provider, events, follow } = open();
  await follow().ready();
  expect(events).toEqual([`add ${a.key}`]);
  expect(provider.feed(Widget).status).toMatchObject({ state: "stale", error: { cause: { statusCode: 503 } } });
  const partial = await provider.list(Widget);
  expect(clustersOf(partial)).toEqual([a.name]);
  expect(partial.failures).toMatchObject([{ cluster: b.name, shard: urls[1], stale: false }]);
  recover();
  await expect.poll(() => events).toEqual([`add ${a.key}`, `add ${b.key}`]);
});

test("a shard that is down is reported, and its clusters are never taken for empty", async () => {
  const [a, b] = await Promise.all([bound(0), bound(1)]);
  const { proxy } = kcp.shards[1];
  proxy.refuse();
  const { provider } = open();
  const partial = await provider.list(Widget);
  expect(clustersOf(partial)).toEqual([a.name]);
  expect(partial.failures).toMatchObject([{ cluster: "*", shard: urls[1], stale: false }]);
  await expect(provider.cluster(b.name).get(Widget, "default/w")).rejects.toMatchObject({ code: "CONNECTION_FAILED" });

  proxy.heal();
  await expect.poll(async () => clustersOf(await provider.list(Widget))).toEqual(sorted(a, b));
  proxy.refuse();
  await expect
    .poll(async () => (await provider.list(Widget)).failures)
    .toMatchObject([
      { cluster: b.name, stale: true },
      { cluster: "*", stale: true },
    ]);
  expect(clustersOf(await provider.list(Widget))).toEqual(sorted(a, b));
});

test("a slice that is absent, forbidden or holds a bad URL shows among the failures", async () => {
  const a = await bound(0);
  const absent = open({ endpointSlice: "typo" }).provider;
  expect((await absent.list(Widget)).failures).toMatchObject([{ cluster: "*", error: { code: "NOT_FOUND" } }]);
  expect(() => open({ endpointSlice: "a,b" })).toThrow(/not the name of/);

  await kcp.publish(["ftp://127.0.0.1", urls[0]]);
  const mixed = await open().provider.list(Widget);
  expect([clustersOf(mixed), mixed.failures]).toMatchObject([[a.name], [{ error: { code: "BAD_CONFIG" } }]]);

  kcp.shards[0].proxy.intercept(
    ({ path }) => path.endsWith("endpointslices"),
    (exchange) => exchange.fail(403),
  );
  const { provider, follow } = open();
  expect((await provider.list(Widget)).failures).toMatchObject([{ error: { code: "FORBIDDEN" }, stale: false }]);
  await expect(provider.cluster(a.name).list(Widget)).rejects.toMatchObject({ code: "FORBIDDEN" });
  await expect(follow().ready({ failFast: true })).rejects.toMatchObject({ code: "FORBIDDEN" });
});

test("a cluster's client reads from the server, and its writes hold back reads until they show", async () => {
  const a = await bound(1);
  const { provider, follow } = open();
  await follow().ready();
  const view = provider.cluster(a.name);
  const expire = kcp.shards[1].withholdEvents();
  await a.client.resource(Widget).patch("default/w", { color: "blue" });
  expect(await view.get(Widget, "default/w")).toMatchObject({ color: "red" });
  expect(await view.client.resource(Widget).get("default/w")).toMatchObject({ color: "blue" });

  await view.client.resource(Widget).patch("default/w", { color: "green" });
  const shown = provider.feed(Widget).writesShown(undefined, a.key);
  expect(shown).toBeInstanceOf(Promise);
  expire();
  await shown;
  expect(await view.get(Widget, "default/w")).toMatchObject({ color: "green" });
});

test("a listener that throws is reported, and harms nobody else", async () => {
  const { provider, errors, events, follow } = open();
  provider.onCluster(() => {
    throw new Error("no");
  });
  await follow().ready();
  const a = await bound(0);
  await expect.poll(() => events).toEqual([`add ${a.key}`]);
  expect(errors).toMatchObject([{ cause: { message: "no" } }]);
});

test("calls to an async subscriber never overlap, though events come from two shards", async () => {
  const [a, b] = await Promise.all([bound(0), bound(1)]);
  const { provider } = open();
  const steps = [];
  const subscription = provider.feed(Widget).subscribe(async ({ cluster }) => {
    steps.push(cluster);
    await new Promise(setImmediate);
    steps.push(cluster);
  });
  await subscription.ready();
  expect([steps[0], steps[2]].map(String).sort()).toEqual(sorted(a, b));
  expect(steps).toEqual([steps[0], steps[0], steps[2], steps[2]]);
});

test("another kind can mark the clusters to engage", async () => {
  const a = await workspace(kcp, 1);
  await a.put(Widget, "default/marker", { engage: true });
  const { provider } = open({ marker: { type: Widget, isReady: (widget) => widget.engage === true } });
  await provider.ready();
  expect(provider.clusters).toEqual([a.name]);
});

test("a controller may reconcile a key that names no cluster", () => {
  expect(open().provider.feed(Widget).writesShown(undefined, "summary")).toBeUndefined();
});
