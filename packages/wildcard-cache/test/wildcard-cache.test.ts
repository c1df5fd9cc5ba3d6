import { Client } from "@kubeloom/client";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { clusterOf, WildcardCache } from "../src/index.ts";
import { AllowList, byColor, clientFor, ConfigMap, names, startShards, Widget, workspace } from "./support.ts";

const Namespace = { apiVersion: "v1", kind: "Namespace" };

let kcp, shard;
beforeAll(async () => {
  kcp = await startShards(1);
  shard = kcp.shards[0];
});
afterEach(() => shard.proxy.heal());
afterAll(() => kcp?.stop());

function open(options = {}, url = shard.virtualUrl) {
  const cache = new WildcardCache(clientFor(kcp, url), { onError() {}, ...options });
  onTestFinished(() => cache.stop());
  return cache;
}

const two = () => Promise.all([workspace(kcp), workspace(kcp)]);
const watchesOf = (resource) => shard.proxy.watches.filter(({ path }) => path.endsWith(`/${resource}`));
const isFor = (resource) => (request) => request.path.includes("/clusters/*/") && request.path.endsWith(`/${resource}`);

describe.each(["url", "virtualUrl"])("on a shard's %s", (base) => {
  test("objects of one name stay apart, and one watch serves every view", async () => {
    const [a, b] = await two();
    await a.put(ConfigMap, "default/same", { data: { of: "a" } });
    await b.put(ConfigMap, "default/same", { data: { of: "b" } });
    await b.put(ConfigMap, "default/only-b");
    const cache = open({}, `${shard[base]}/`);

    const found = await Promise.all([a, b].map(({ name }) => cache.cluster(name).get(ConfigMap, "default/same")));
    expect(found).toMatchObject([
      { ...ConfigMap, data: { of: "a" } },
      { ...ConfigMap, data: { of: "b" } },
    ]);
    expect(await cache.cluster(a.name).get(ConfigMap, "default/only-b")).toBeUndefined();
    expect(await cache.cluster(a.name).get(ConfigMap, `${b.name}|default/only-b`)).toBeUndefined();
    expect(names(await cache.cluster(a.name).list(ConfigMap))).toEqual(["same"]);
    expect(await cache.cluster(a.name.slice(0, -1)).list(ConfigMap)).toEqual([]);
    const all = await cache.list(ConfigMap);
    expect(all.map(clusterOf).filter((name) => name === b.name)).toHaveLength(2);
    await expect.poll(() => watchesOf("configmaps").length).toBe(1);
    await cache.stop();
    await expect.poll(() => watchesOf("configmaps")).toEqual([]);
    await expect(cache.cluster(a.name).list(ConfigMap)).rejects.toMatchObject({ code: "CLOSED" });
  });

  test("a view's client writes to its cluster, and the next read shows the write", async () => {
    const [a, b] = await two();
    const cache = open({}, shard[base]);
    shard.proxy.watchDelayMs = 100;
    const view = cache.cluster(a.name);
    await b.put(ConfigMap, "default/made");
    expect(await view.list(ConfigMap)).toEqual([]);
    const made = await view.client.resource(ConfigMap).create({ metadata: { namespace: "default", name: "made" } });
    expect(await view.get(ConfigMap, "default/made")).toEqual(made);
    await view.client.resource(ConfigMap).delete(made);
    expect(await view.get(ConfigMap, "default/made")).toBeUndefined();
    expect(await cache.cluster(b.name).get(ConfigMap, "default/made")).toBeDefined();
  });
});

describe("queries", () => {
  test("a list is narrowed by namespace, labels and fields within its cluster", async () => {
    const [a, b] = await two();
    for (const each of [a, b]) {
      await each.put(Namespace, "other");
      await each.put(Widget, "default/one", { metadata: { labels: { tier: "web" } } });
      await each.put(Widget, "other/two", { color: "red" });
    }
    const view = open().cluster(a.name);
    expect(names(await view.list(Widget, { namespace: "other" }))).toEqual(["two"]);
    expect(names(await view.list(Widget, { labelSelector: "tier=web" }))).toEqual(["one"]);
    expect(names(await view.list(Widget, { fieldSelector: "color=red" }))).toEqual(["two"]);
    expect(await view.list(Widget, { namespace: "other", labelSelector: "tier" })).toEqual([]);
    await expect(view.list(Widget, { labelSelector: "in in in" })).rejects.toThrow(/selector/i);
  });

  test("a field index answers for one cluster, for one namespace and for all", async () => {
    const [a, b] = await two();
    const color = `red-${a.name}`;
    await a.put(Namespace, "other");
    await a.put(Widget, "default/a1", { color });
    await a.put(Widget, "other/a2", { color });
    await b.put(Widget, "default/b1", { color });
    const cache = open();
    cache.addIndex(Widget, "color", byColor);
    const view = cache.cluster(a.name);
    expect(names(await view.byIndex(Widget, "color", color))).toEqual(["a1", "a2"]);
    expect(names(await view.byIndex(Widget, "color", color, { namespace: "other" }))).toEqual(["a2"]);
    expect(names(await cache.byIndex(Widget, "color", color))).toEqual(["a1", "a2", "b1"]);
    expect(names(await cache.byIndex(Widget, "color", color, { namespace: "default" }))).toEqual(["a1", "b1"]);
    await view.client.resource(Widget).patch("default/a1", { color: "green" });
    expect(names(await view.byIndex(Widget, "color", color))).toEqual(["a2"]);
    await expect(view.byIndex(Widget, "size", "1")).rejects.toThrow(/Widget has no index called "size"/);
  });

  test("no index value can pass for another cluster's", async () => {
    const [a, b] = await two();
    const values = ["x", ...["|", "/"].flatMap((bar) => [`${b.name}${bar}x`, `*${bar}x`]), "%7C"];
    for (const [at, color] of values.entries()) await a.put(Widget, `default/w${at}`, { color });
    const cache = open();
    cache.addIndex(Widget, "color", byColor);
    for (const [at, color] of values.entries()) {
      expect(names(await cache.cluster(a.name).byIndex(Widget, "color", color))).toEqual([`w${at}`]);
      expect(names(await cache.byIndex(Widget, "color", color))).toEqual([`w${at}`]);
      expect(await cache.cluster(b.name).byIndex(Widget, "color", color)).toEqual([]);
    }
  });

  test("an index may be added late and again, also after a failure, but not with another meaning", async () => {
    const a = await workspace(kcp);
    await a.put(Widget, "default/w", { color: "red" });
    const cache = open();
    const view = cache.cluster(a.name);
    const setUp = () => cache.addIndex(Widget, "color", byColor);
    const recover = shard.failDiscovery();
    onTestFinished(recover);
    setUp();
    await expect(view.byIndex(Widget, "color", "red")).rejects.toMatchObject({ statusCode: 503 });
    recover();
    setUp();
    expect(names(await view.byIndex(Widget, "color", "red"))).toEqual(["w"]);
    cache.addIndex(Widget, "name", ({ metadata }) => [metadata.name]);
    expect(names(await view.byIndex(Widget, "name", "w"))).toEqual(["w"]);
    expect(() => cache.addIndex(Widget, "color", () => [])).toThrow(/another index called "color"/);
  });

  test("a cluster-scoped kind whose name ends in List is read like any other, whatever the namespace", async () => {
    const [a, b] = await two();
    await a.put(AllowList, "hosts", { of: "a" });
    await b.put(AllowList, "hosts", { of: "b" });
    const view = open().cluster(a.name);
    expect(await view.get(AllowList, "hosts")).toMatchObject({ ...AllowList, of: "a" });
    expect(await view.get(AllowList, "default/hosts")).toMatchObject({ of: "a" });
    expect(await view.list(AllowList, { namespace: "default" })).toMatchObject([{ of: "a" }]);
  });

  test("a transform or a throwing index cannot take an object out of its view", async () => {
    const a = await workspace(kcp);
    await a.put(Widget, "default/w", { color: "red" });
    const errors = [];
    const cache = open({
      transform: ({ metadata: { name, namespace, uid } }) => ({ metadata: { name, namespace, uid } }),
      onError: (error) => errors.push(error.message),
    });
    cache.addIndex(Widget, "broken", (widget) => [widget.spec.color]);
    const [widget] = await cache.cluster(a.name).list(Widget);
    expect([widget.color, clusterOf(widget)]).toEqual([undefined, a.name]);
    expect(await cache.cluster(a.name).byIndex(Widget, "broken", "red")).toEqual([]);
    expect(errors[0]).toMatch(/index "broken/);
  });
});

describe("informers", () => {
  test("each form has one informer, however the kind is named", async () => {
    const a = await workspace(kcp);
    await a.put(Widget, "default/w", { color: "red" });
    const cache = open();
    const view = cache.cluster(a.name);
    const [slim] = await view.list(Widget, { metadataOnly: true });
    expect(slim).toEqual({
      apiVersion: "meta.k8s.io/v1",
      kind: "PartialObjectMetadata",
      "kubeloom/partial": Widget,
      metadata: expect.anything(),
    });
    expect(cache.informers).toHaveLength(1);
    const outright = { apiVersion: Widget.apiVersion, resource: "widgets", namespaced: true };
    expect(await view.get(Widget, "default/w")).toBe(await view.get(outright, "default/w"));
    expect(cache.informers).toHaveLength(2);
  });

  test("a released kind starts afresh, with its indexes", async () => {
    const a = await workspace(kcp);
    const cache = open();
    cache.addIndex(Widget, "color", byColor);
    await cache.start(Widget);
    cache.release(Widget);
    expect(cache.informers).toEqual([]);
    await a.put(Widget, "default/w", { color: "red" });
    expect(names(await cache.cluster(a.name).byIndex(Widget, "color", "red"))).toEqual(["w"]);
  });

  test("a read of an informer that is still syncing waits for it", async () => {
    const a = await workspace(kcp);
    await a.put(Widget, "default/w");
    const held = [];
    const lift = shard.proxy.intercept(isFor("widgets"), (exchange) => held.push(exchange));
    const cache = open();
    cache.feed(Widget);
    await expect.poll(() => held.length).toBe(1);
    const reading = cache.cluster(a.name).get(Widget, "default/w");
    lift();
    held[0].forward();
    expect(await reading).toBeDefined();
  });

  test("a read can be cancelled, in discovery and in the sync, and ends when the cache stops", async () => {
    for (const hangs of [({ path }) => path.endsWith("/example.com/v1"), isFor("widgets")]) {
      const held = [];
      const lift = shard.proxy.intercept(hangs, (exchange) => held.push(exchange));
      const cache = open();
      const cancel = new AbortController();
      const [cancelled, stopped] = [cancel.signal, undefined].map((signal) =>
        cache.cluster("root").list(Widget, { signal }),
      );
      await expect.poll(() => held.length).toBe(1);
      cancel.abort(new Error("enough"));
      await expect(cancelled).rejects.toSatisfy((error) => [error, error.cause].includes(cancel.signal.reason));
      await Promise.all([expect(stopped).rejects.toThrow(/has stopped/), cache.stop()]);
      lift();
    }
  });

  test("a forbidden kind rejects the read, and is read once it is allowed", async () => {
    const allow = shard.proxy.intercept(isFor("widgets"), (exchange) => exchange.fail(403));
    const view = open().cluster("root");
    await expect(view.list(Widget)).rejects.toMatchObject({ code: "FORBIDDEN" });
    allow();
    await expect.poll(() => view.list(Widget)).toEqual([]);
  });

  test("an unknown kind is an error that names it, and leaves no informer", async () => {
    const cache = open();
    await expect(cache.list({ apiVersion: "v1", kind: "Secret" })).rejects.toThrow(/does not serve v1 Secret/);
    await expect(cache.list({ kind: "Secret" })).rejects.toThrow(/names no resource/);
    expect(cache.informers).toEqual([]);
  });

  test("with startOnRead off, a read of a kind that is not cached is refused by name", async () => {
    const cache = open({ startOnRead: false });
    const view = cache.cluster("root");
    await expect(view.get(Widget, "default/w")).rejects.toThrow(/example.com\/v1 Widget is not cached/);
    await expect(cache.list(Widget)).rejects.toMatchObject({ code: "NOT_SYNCED" });
    await cache.start(Widget);
    expect(await view.list(Widget)).toEqual([]);
    await expect(view.list(Widget, { metadataOnly: true })).rejects.toThrow(/Widget \(metadata only\) is not cached/);
  });

  test("an object with no cluster annotation is reported and kept out", async () => {
    const [a, b] = await two();
    for (const each of [a, b]) await each.put(AllowList, "bare");
    const rewrite = (chunk) => String(chunk).replaceAll(`"kcp.io/cluster":"${a.name}"`, '"other":""');
    shard.proxy.intercept(isFor("allowlists"), (exchange) => exchange.forward({ rewrite }));
    const errors = [];
    const cache = open({ onError: (error) => errors.push(error) });
    expect((await cache.list(AllowList, { fieldSelector: "metadata.name=bare" })).map(clusterOf)).toEqual([b.name]);
    expect(errors[0].cause.message).toMatch(/no kcp.io\/cluster annotation/);
    expect(cache.informers[0].status.state).toBe("stale");
  });
});

describe("names and URLs", () => {
  test.each(["/clusters/root", "/clusters/*/", "/services/apiexport/root/e/clusters/a"])("%s is no base", (path) => {
    expect(() => new WildcardCache(new Client({ server: shard.url + path }))).toThrow(/names a cluster/);
  });

  test.each(["*", "", "root:org", "a/b", "a|b", "..", undefined])("%j gives no view", (name) => {
    expect(() => open().cluster(name)).toThrow(/not the name of a logical cluster/);
  });

  test("on a shard, a bound kind is found through a cluster and listed by its identity hash", async () => {
    const a = await workspace(kcp);
    await a.put(Widget, "default/w");
    const identityHashes = { "widgets.example.com": kcp.identityHash };
    const view = open({ identityHashes, discoveryCluster: "elsewhere" }, shard.url).cluster(a.name);
    expect(names(await view.list(Widget))).toEqual(["w"]);
    await expect.poll(() => watchesOf(`widgets:${kcp.identityHash}`).length).toBe(1);
    shard.proxy.watchDelayMs = 50;
    await view.client.resource(Widget).create({ metadata: { namespace: "default", name: "x" } });
    expect(names(await view.list(Widget))).toEqual(["w", "x"]);

    expect((await open({ identityHashes }, shard.url).list(Widget)).map(clusterOf)).toContain(a.name);
    const lost = open({ identityHashes, discoveryCluster: "elsewhere" }, shard.url);
    const elsewhere = ({ path }) => path.endsWith("/example.com/v1") && !path.includes(a.name);
    const lift = shard.proxy.intercept(elsewhere, (exchange) => exchange.fail(404));
    shard.proxy.intercept(isFor("namespaces"), (exchange) => exchange.fail(403), { times: 1 });
    await expect(lost.list(Widget)).rejects.toThrow(/set discoveryCluster/);
    const seen = [];
    const subscription = lost.cluster(a.name).subscribe(Widget, ({ key }) => void seen.push(key));
    await subscription.ready();
    expect(seen.map(String).sort()).toEqual(["default/w", "default/x"]);

    lift();
    const unaided = open({ identityHashes, discoveryCluster: "elsewhere" }, shard.url);
    expect((await unaided.list(Widget)).map(clusterOf)).toContain(a.name);
  });

  test("on a shard with no identity hash, a bound kind has metadata only, and the error says why", async () => {
    const a = await workspace(kcp);
    await a.put(Widget, "default/w");
    const view = open({}, shard.url).cluster(a.name);
    await expect(view.list(Widget)).rejects.toThrow(/identityHashes\["widgets.example.com"\]/);
    expect(names(await view.list(Widget, { metadataOnly: true }))).toEqual(["w"]);
  });
});

describe("subscriptions", () => {
  test("a subscriber hears its own cluster alone, also what a gap in the watch hid", async () => {
    const [a, b] = await two();
    for (const each of [a, b]) await each.put(Widget, "default/w");
    const cache = open();
    const [ofA, ofB, ofAll] = [[], [], []];
    const record = (events) => (event) => void events.push(`${event.initial ? "initial" : event.type} ${event.key}`);
    await cache.cluster(a.name).subscribe(Widget, record(ofA)).ready();
    const second = cache.cluster(b.name).subscribe(Widget, record(ofB));
    await second.ready();
    cache.feed(Widget).subscribe((event) => event.cluster === a.name && record(ofAll)(event));

    await a.client.resource(Widget).patch("default/w", { color: "red" });
    await expect.poll(() => ofA).toHaveLength(2);
    const expire = shard.withholdEvents();
    await a.client.resource(Widget).delete("default/w");
    await b.put(Widget, "default/late");
    expire();
    await expect.poll(() => ofB).toEqual(["initial default/w", "add default/late"]);
    await expect.poll(() => ofA).toEqual(["initial default/w", "update default/w", "delete default/w"]);
    await expect.poll(() => ofAll).toEqual(ofA.map((event) => event.replace(" ", ` ${a.name}|`)));

    second.unsubscribe();
    await b.put(Widget, "default/unheard");
    await a.put(Widget, "default/last");
    await expect.poll(() => ofA).toHaveLength(4);
    expect(ofB).toHaveLength(2);
  });
});

describe("the stand-in", () => {
  const statusOf = (client, path, options) =>
    client.request(path, options).then(
      () => 200,
      (error) => error.statusCode,
    );

  test("refuses what kcp refuses", async () => {
    const [direct, virtual] = [shard.url, shard.virtualUrl].map((url) => clientFor(kcp, url));
    const widgets = "/apis/example.com/v1/widgets";
    const answers = {
      encodedStar: await statusOf(direct, "/clusters/%2A/api/v1/configmaps"),
      getByName: await statusOf(direct, "/clusters/*/api/v1/namespaces/default"),
      write: await statusOf(direct, "/clusters/*/api/v1/namespaces", { method: "POST", body: {} }),
      shardNamespace: await statusOf(direct, "/clusters/*/api/v1/namespaces/default/configmaps"),
      virtualNamespace: await statusOf(virtual, "/clusters/*/api/v1/namespaces/default/configmaps"),
      noHash: await statusOf(direct, `/clusters/*${widgets}`),
      wrongHash: await statusOf(direct, `/clusters/*${widgets}:abc`),
      hiddenGroup: await statusOf(direct, "/clusters/*/apis/example.com/v1"),
      notClaimed: await statusOf(virtual, "/clusters/root/api/v1/secrets"),
      unknownCluster: await statusOf(direct, "/clusters/nowhere/api/v1/configmaps"),
      deleteAll: await statusOf(direct, "/clusters/root/apis/example.com/v1/allowlists", { method: "DELETE" }),
      noToken: await statusOf(clientFor({ ca: kcp.ca }, shard.url), "/clusters/root/version"),
    };
    expect(answers).toEqual({
      encodedStar: 200,
      getByName: 405,
      write: 405,
      shardNamespace: 200,
      virtualNamespace: 400,
      noHash: 404,
      wrongHash: 404,
      hiddenGroup: 404,
      notClaimed: 404,
      unknownCluster: 403,
      deleteAll: 405,
      noToken: 401,
    });
    const { resources } = await virtual.scoped({ path: "/clusters/*" }).discovery.all();
    expect(resources.map(({ kind }) => kind).sort()).toEqual(["APIBinding", "AllowList", "ConfigMap", "Widget"]);
  });

  test("gives the backing server's versions and conflicts, under the cluster's own names", async () => {
    const [a, b] = await two();
    const lists = a.client.resource(AllowList);
    const made = await lists.create({ metadata: { generateName: "x-", annotations: { "kcp.io/cluster": b.name } } });
    expect(made.metadata).toMatchObject({ generateName: "x-", name: expect.stringMatching(/^x-\w+$/) });
    expect(clusterOf(made)).toBe(a.name);
    const { name } = made.metadata;
    const stored = await shard.backing.request("GET", `/apis/example.com/v1/allowlists/${a.name}--${name}`);
    expect(stored.metadata.resourceVersion).toBe(made.metadata.resourceVersion);

    expect(await lists.apply({ metadata: { name }, size: 1 }, { fieldManager: "test" })).toMatchObject({ size: 1 });
    await expect(lists.update(made)).rejects.toMatchObject({ code: "CONFLICT", status: { details: { name } } });
    await a.put(AllowList, "other");
    expect(names((await lists.list({ fieldSelector: `metadata.name!=${name}` })).items)).toEqual(["other"]);
    expect((await b.client.resource(AllowList).list()).items).toEqual([]);
    const { metadata } = await a.client.resource(Namespace).get("default");
    expect(metadata.labels).toEqual({ "kubernetes.io/metadata.name": "default" });
  });
});
