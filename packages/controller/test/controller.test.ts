import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { joinClusterKey, splitKey } from "@kubeloom/indexer";
import { describe, expect, test } from "vitest";
import { addFinalizer, Controller, EventRecorder, generationChanged, mergePatch, patchStatus } from "../src/index.ts";
import { setCondition, TerminalError, withFinalizer, withOwner } from "../src/index.ts";
import { ConfigMap, Secret, useCluster } from "./support.ts";
import { Website } from "./website/website.ts";

const setUp = useCluster();
const nameOf = (key) => splitKey(key).name;

describe("a controller", () => {
  test("reconciles for its kind, for what that owns, for what it watches, and on a trigger", async () => {
    const { client, namespace, websites, createSite, controllerOf } = await setUp();
    const site = await createSite("a");
    const seen = [];
    const controller = controllerOf({
      owns: [ConfigMap],
      filter: generationChanged,
      reconcile: (key) => void seen.push(nameOf(key)),
    });
    void controller.run();
    const sees = (...names) =>
      expect
        .poll(() => seen)
        .toEqual(names)
        .then(() => (seen.length = 0));
    await sees("a");

    const stranger = { ...site, kind: "Other", metadata: { ...site.metadata, name: "stranger" } };
    await client.resource(ConfigMap).create(withOwner({ metadata: { name: "theirs" } }, stranger));
    await client.resource(ConfigMap).create(withOwner({ metadata: { name: "ours" } }, site));
    await sees("a");

    const watch = controller.watch(Secret, ({ metadata }) => `${namespace}/${metadata.labels.site}`);
    await client.resource(Secret).create({ metadata: { namespace, name: "s", labels: { site: "x" } } });
    await sees("x");
    await client.resource(Secret).patch(`${namespace}/s`, { metadata: { labels: { site: "y" } } });
    await sees("x", "y");

    watch.remove();
    await client.resource(Secret).delete(`${namespace}/s`);
    await websites.patch(site, { status: { note: "filtered out" } }, { subresource: "status" });
    await createSite("b");
    await sees("b");
    controller.trigger("outside");
    await sees("outside");
  });

  test("ends a reconcile as done, later, retry or given up, and survives any throw", async () => {
    const { controllerOf, logged } = await setUp();
    const runs = { later: [], retry: [], throws: [], terminal: [], slow: [] };
    const controller = controllerOf({
      timeoutMs: 300,
      concurrency: 5,
      async reconcile(key, { failures, signal }) {
        if (runs[key].push(failures) > 2) return undefined;
        if (key === "later") return { requeueAfterMs: 5 };
        if (key === "retry") return { retry: true };
        if (key === "slow") return once(signal, "abort");
        throw key === "terminal" ? new TerminalError("hopeless") : undefined;
      },
    });
    for (const key of Object.keys(runs)) controller.trigger(key);
    void controller.run();
    await expect
      .poll(() => runs)
      .toEqual({ later: [0, 0, 0], retry: [0, 1, 2], throws: [0, 1, 2], terminal: [0], slow: [0, 1, 2] });
    expect(logged.map(({ key }) => String(key)).sort((a, b) => a.localeCompare(b))).toEqual([
      "slow",
      "slow",
      "terminal",
      "throws",
      "throws",
    ]);
  });

  test("starts no worker before every cache has synced, and puts live changes ahead of the initial list", async () => {
    const { proxy, createSite, controllerOf } = await setUp();
    for (const name of "abc") await createSite(name);
    const held = [];
    const release = proxy.intercept(
      ({ path }) => path.endsWith("/secrets"),
      (exchange) => held.push(exchange),
    );
    const seen = [];
    const controller = controllerOf({ owns: [Secret], reconcile: (key) => void seen.push(nameOf(key)) });
    void controller.run();
    await expect.poll(() => controller.status.depth.get(-100)).toBe(3);
    await createSite("live");
    await expect.poll(() => controller.status.depth.get(0)).toBe(1);
    expect(seen).toEqual([]);
    release();
    for (const exchange of held) exchange.forward();
    await expect.poll(() => seen).toEqual(["live", "a", "b", "c"]);
  });

  test.each(["directly", "through the pool"])(
    "with events 2 s late, creates one child by generateName, reading %s",
    async (how) => {
      const { client, proxy, pool, namespace, createSite, controllerOf } = await setUp();
      const site = await createSite("a");
      const children = pool.lease(ConfigMap);
      const runs = [];
      const controller = controllerOf({
        owns: [children],
        async reconcile(key) {
          runs.push(nameOf(key));
          if (key === "other") return undefined;
          if ((how === "directly" ? children.list() : await pool.list(ConfigMap)).length > 0) return undefined;
          await client.resource(ConfigMap).create(withOwner({ metadata: { generateName: "child-" } }, site));
          controller.trigger("other");
          return { requeueAfterMs: 0 };
        },
      });
      await controller.ready();
      proxy.watchDelayMs = 2000;
      void controller.run();
      await expect.poll(() => runs.slice(0, 3)).toEqual(["a", "other", "a"]);
      expect((await client.resource(ConfigMap).list({ namespace })).items).toHaveLength(1);
    },
  );

  test("starts once a source that cannot sync is removed", async () => {
    const { pool, controllerOf } = await setUp();
    const seen = [];
    const controller = controllerOf({ reconcile: (key) => void seen.push(key) });
    await controller.ready();
    const watch = controller.owns(pool.lease({ apiVersion: "example.com/v1", kind: "Absent" }));
    controller.trigger("a");
    void controller.run();
    await sleep(50);
    watch.remove();
    await expect.poll(() => seen).toEqual(["a"]);
  });

  test("takes an endless time limit as none, as its requests do", async () => {
    const { client, proxy, controllerOf, logged } = await setUp();
    proxy.latencyMs = 25;
    const runs = [];
    const controller = controllerOf({
      timeoutMs: Infinity,
      async reconcile(_, { signal, failures }) {
        await client.request("/version", { signal, quietMs: Infinity });
        runs.push(failures);
      },
    });
    controller.trigger("a");
    void controller.run();
    await expect.poll(() => runs.length + logged.length).toBeGreaterThan(0);
    expect([runs, logged]).toEqual([[0], []]);
  });

  test("keeps the cluster in the keys of owners", async () => {
    const feedOf = (object) => ({
      description: "a fleet",
      subscribe(subscriber) {
        subscriber({ type: "add", cluster: "east", key: joinClusterKey("east", "ignored"), object });
        return { ready: async () => {}, unsubscribe() {} };
      },
    });
    const owner = { apiVersion: "example.com/v1", kind: "Tenant", metadata: { name: "t", uid: "1" } };
    const seen = [];
    await using controller = new Controller({
      name: "tenants",
      for: feedOf(owner),
      owns: [feedOf(withOwner({ metadata: { namespace: "n", name: "child" } }, owner))],
      reconcile: (key) => void seen.push(key),
    });
    void controller.run();
    await expect.poll(() => seen).toEqual(["east|ignored", "east|t"]);
  });

  test("names the fix for bad wiring, and leaves nothing running", async () => {
    const { pool } = await setUp();
    const reconcile = () => {};
    expect(() => new Controller({ for: Website, reconcile })).toThrow("needs `pool: new InformerPool(client)`");
    expect(() => new Controller({ pool, for: Website, namespace: "a", reconcile })).toThrow('no option "namespace"');
    expect(() => new Controller({ reconcile })).toThrow("needs a `name`");
    expect(() => new Controller({ pool, for: Website })).toThrow("needs a `reconcile` function");
    expect(() => new Controller({ pool, name: "a", owns: [Secret], reconcile })).toThrow("has no `for`");
    expect(() => new Controller({ pool, for: Website, owns: [{ kind: "Secret" }], reconcile })).toThrow(
      "names no resource",
    );
    expect(pool.informers).toEqual([]);
  });
});

describe("finalizers", () => {
  test("are stored before apply, survive a conflict, and go only after a cleanup that finished", async () => {
    const { websites, createSite } = await setUp();
    const outdated = await createSite("a");
    await addFinalizer(websites, outdated, "example.com/theirs");
    const applied = [];
    const steps = { apply: ({ metadata }) => void applied.push(metadata.finalizers), cleanup: () => {} };
    const run = (object, more = {}) => withFinalizer(websites, object, "example.com/ours", { ...steps, ...more });
    await run(outdated);
    expect(applied).toEqual([["example.com/theirs", "example.com/ours"]]);

    await websites.delete(outdated);
    await expect(run(outdated, { cleanup: () => Promise.reject(new Error("not yet")) })).rejects.toThrow("not yet");
    expect(await run(outdated, { cleanup: () => ({ requeueAfterMs: 5 }) })).toEqual({ requeueAfterMs: 5 });
    expect((await websites.get(outdated)).metadata.finalizers).toHaveLength(2);
    await run(outdated);
    expect([(await websites.get(outdated)).metadata.finalizers, applied.length]).toEqual([["example.com/theirs"], 1]);
  });

  test("are not put on another object of the same name", async () => {
    const { websites, createSite } = await setUp();
    const old = await createSite("a");
    await websites.delete(old);
    expect(await addFinalizer(websites, old, "example.com/ours")).toBeUndefined();
    await createSite("a");
    expect(await addFinalizer(websites, old, "example.com/ours")).toBeUndefined();
    expect((await websites.get(old)).metadata.finalizers).toBeUndefined();
  });
});

describe("status", () => {
  test("is patched by its differences only, and not at all when equal", async () => {
    const { proxy, websites, createSite } = await setUp();
    const outdated = await createSite("a");
    await patchStatus(websites, outdated, () => ({ theirs: 1, old: { a: 1, b: 2 } }));
    const site = await patchStatus(websites, outdated, ({ status }) => ({ ...status, old: { a: 1 }, ours: [1] }));
    expect(site.status).toEqual({ theirs: 1, old: { a: 1 }, ours: [1] });
    proxy.requests.length = 0;
    await patchStatus(websites, site, () => ({ ours: [1], old: { a: 1, b: undefined }, theirs: 1 }));
    expect(proxy.requests).toEqual([]);
    expect(mergePatch({ a: { b: 1, c: 2 }, d: [1], e: 1 }, { a: { b: 1 }, d: [1], e: {}, f: null })).toEqual({
      a: { c: null },
      e: {},
    });
  });

  test("keeps the fields that are not named, also from a metadata-only object", async () => {
    const { pool, namespace, websites, createSite } = await setUp();
    const site = await patchStatus(websites, await createSite("a"), () => ({ a: 1, b: 1, c: 1, list: ["theirs"] }));
    const changed = await patchStatus(websites, site, () => ({ b: undefined, c: null, d: 1 }));
    expect(changed.status).toEqual({ a: 1, d: 1, list: ["theirs"] });
    const slim = await pool.get(Website, `${namespace}/a`, { metadataOnly: true });
    const added = await patchStatus(websites, slim, ({ status }) => ({ list: [...(status?.list ?? []), "ours"] }));
    expect(added.status).toEqual({ a: 1, d: 1, list: ["theirs", "ours"] });
  });

  test("of a kind with no status subresource is an error, not a silent success", async () => {
    const { client, namespace } = await setUp();
    const configMap = await client.resource(ConfigMap).create({ metadata: { namespace, name: "a" } });
    await expect(patchStatus(client.resource(ConfigMap), configMap, () => ({ a: 1 }))).rejects.toMatchObject({
      code: "NOT_FOUND",
      message: expect.stringContaining("configmaps have no status subresource"),
    });
  });

  test("conditions move their transition time only with their status", () => {
    const old = { type: "Ready", status: "True", reason: "A", message: "", lastTransitionTime: "2020-01-01T00:00:00Z" };
    const other = { ...old, type: "Other" };
    expect(
      setCondition([old, other], { type: "Ready", status: true, reason: "B" }, { metadata: { generation: 4 } }),
    ).toEqual([{ ...old, reason: "B", observedGeneration: 4 }, other]);
    const [flipped] = setCondition([old], { type: "Ready", status: false, reason: "A" });
    expect(flipped.lastTransitionTime).toMatch(/^\d{4}-.*:\d\dZ$/);
    expect(Date.now() - Date.parse(flipped.lastTransitionTime)).toBeLessThan(60_000);
  });
});

test("an owner reference that would get the child deleted, or steal it, is refused", () => {
  const owner = { apiVersion: "v1", kind: "Pod", metadata: { namespace: "a", name: "p", uid: "1" } };
  const child = withOwner({ metadata: { name: "c" } }, owner);
  expect(withOwner(child, owner)).toEqual(child);
  expect(() => withOwner({ metadata: { namespace: "b" } }, owner)).toThrow("cannot own");
  expect(() => withOwner(child, { ...owner, metadata: { ...owner.metadata, uid: "2" } })).toThrow("controlled by Pod");
  expect(() => withOwner(child, { metadata: { name: "p" } })).toThrow("needs apiVersion, kind, name and uid");
});

test("repeated events raise a count, and a flood is limited", async () => {
  const { client, namespace, logger, logged, createSite } = await setUp();
  const [quiet, noisy] = [await createSite("quiet"), await createSite("noisy")];
  await using recorder = new EventRecorder(client, { component: "test", logger });
  for (let times = 0; times < 3; times++) {
    recorder.normal(quiet, "Synced", "All is well");
    await sleep(1);
  }
  for (let at = 0; at < 100; at++) recorder.warning(noisy, "Failed", `Attempt ${at}`);
  await recorder.flush();
  const about = async (name) =>
    (
      await client
        .resource({ apiVersion: "v1", kind: "Event" })
        .list({ namespace, fieldSelector: `involvedObject.name=${name}` })
    ).items;
  expect(await about("quiet")).toMatchObject([
    { type: "Normal", reason: "Synced", count: 3, involvedObject: { uid: quiet.metadata.uid } },
  ]);
  expect([(await about("noisy")).length, logged]).toEqual([25, []]);
});

test("a metadata-only object can own, and events name its kind and outlast an outage", async () => {
  const { client, proxy, pool, namespace, logger, logged, createSite } = await setUp();
  const { metadata } = await createSite("a");
  const slim = await pool.get(Website, `${namespace}/a`, { metadataOnly: true });
  const identity = { ...Website, name: "a", uid: metadata.uid };
  expect(withOwner({}, slim).metadata.ownerReferences).toMatchObject([identity]);

  const isPost = ({ method }) => method === "POST";
  proxy.intercept(isPost, (exchange) => exchange.fail(503), { times: 1 });
  // This one is stored, and its answer lost.
  proxy.intercept(isPost, (exchange) => exchange.forward({ resetAfterBytes: 1 }), { times: 1 });
  await using recorder = new EventRecorder(client, { component: "test", logger });
  recorder.normal(slim, "Seen", "Once");
  await recorder.flush();
  const { items } = await client.resource({ apiVersion: "v1", kind: "Event" }).list({ namespace });
  expect([items, logged]).toMatchObject([[{ involvedObject: identity, count: 1 }], []]);

  proxy.requests.length = 0;
  proxy.intercept(isPost, (exchange) => exchange.fail(403));
  recorder.normal(slim, "Seen", "Refused");
  await recorder.flush();
  expect([proxy.requests.filter(isPost).length, logged.length]).toEqual([1, 1]);
});
