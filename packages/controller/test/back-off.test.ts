import { setTimeout as sleep } from "node:timers/promises";
import { createInformer } from "@kubeloom/informer";
import { describe, expect, test } from "vitest";
import { patchStatus, TerminalError, withFinalizer, withOwner } from "../src/index.ts";
import { ConfigMap, useCluster } from "./support.ts";
import { Website } from "./website/website.ts";

const setUp = useCluster();
const AN_HOUR = () => 3_600_000;
const fail = () => Promise.reject(new Error("no"));

describe("a reconciler's own write", () => {
  test.each([
    ["a throw", fail],
    ["a retry", () => ({ retry: true })],
    ["a delay of zero", () => ({ requeueAfterMs: 0 })],
    ["a negative delay", () => ({ requeueAfterMs: -1 })],
    ["giving up", () => Promise.reject(new TerminalError("never"))],
  ])("does not cut the wait after %s short, but another's change does", async (_, end) => {
    const { cluster, client, pool, namespace, websites, createSite, controllerOf } = await setUp();
    const site = await createSite("a");
    const configMaps = client.resource(ConfigMap);
    let runs = 0;
    const controller = controllerOf({
      owns: [ConfigMap],
      rateLimiter: AN_HOUR,
      async reconcile(key) {
        const run = String(++runs);
        await patchStatus(websites, await websites.get(key), () => ({ run }));
        await websites.patch(key, { metadata: { annotations: { run } } });
        await configMaps.delete(await configMaps.create(withOwner({ metadata: { generateName: "c-" } }, site)));
        // Some events come during the run, and the last one after it.
        await pool.writesShown();
        await websites.patch(key, { status: { last: run } }, { subresource: "status" });
        return end();
      },
    });
    void controller.run();
    const restsAt = async (count) => {
      await expect.poll(() => [runs, controller.status.running]).toEqual([count, 0]);
      await pool.writesShown();
      await sleep(100);
      expect(runs).toBe(count);
    };
    await restsAt(1);
    const path = `/apis/example.com/v1/namespaces/${namespace}/websites/a`;
    await cluster.request("PATCH", `${path}/status`, { status: { theirs: 1 } });
    await restsAt(2);
    // The same client, outside the reconcile.
    await websites.patch(site, { spec: { replicas: 2 } });
    await restsAt(3);
  });

  test.each([
    [{ spec: { replicas: 2 } }, "", { status: { same: 1 } }, "status"],
    [{ spec: { replicas: 2 } }, "", { metadata: { labels: { same: "1" } } }, undefined],
    [{ spec: { replicas: 2 } }, "", [{ op: "replace", path: "/spec/image", value: "a" }], undefined],
    [{ status: { approved: true } }, "/status", { status: { same: 1 } }, "status"],
  ])("that changes nothing does not hide %j, whose version it gets", async (theirs, suffix, ours, subresource) => {
    const { cluster, namespace, websites, createSite, controllerOf } = await setUp();
    const site = await createSite("a", { labels: { same: "1" } });
    await websites.patch(site, { status: { same: 1 } }, { subresource: "status" });
    let runs = 0;
    const controller = controllerOf({
      rateLimiter: AN_HOUR,
      async reconcile(key) {
        if (++runs > 1) return;
        await cluster.request("PATCH", `/apis/example.com/v1/namespaces/${namespace}/websites/a${suffix}`, theirs);
        await websites.patch(key, ours, { subresource });
        await fail();
      },
    });
    void controller.run();
    await expect.poll(() => runs).toBe(2);
  });

  test("that begins a deletion does not hide its end", async () => {
    const { cluster, client, namespace, createSite, controllerOf } = await setUp();
    const metadata = { name: "child", finalizers: ["example.com/theirs"] };
    const child = await client.resource(ConfigMap).create(withOwner({ metadata }, await createSite("a")));
    let runs = 0;
    const controller = controllerOf({
      owns: [ConfigMap],
      rateLimiter: AN_HOUR,
      async reconcile() {
        if (++runs === 1) await client.resource(ConfigMap).delete(child);
        return { retry: true };
      },
    });
    void controller.run();
    await expect.poll(() => [runs, controller.status.running]).toEqual([1, 0]);
    await cluster.request("PATCH", `/api/v1/namespaces/${namespace}/configmaps/child`, {
      metadata: { finalizers: null },
    });
    await expect.poll(() => runs).toBe(2);
  });

  test("is known when its event comes only during a later run", async () => {
    const { client, proxy, namespace, websites, createSite, controllerOf } = await setUp();
    await createSite("a");
    await using informer = createInformer(client, Website, { namespace });
    let runs = 0;
    const controller = controllerOf({
      name: "late",
      pool: undefined,
      for: informer,
      rateLimiter: (failures) => (failures < 3 ? 1 : AN_HOUR()),
      reconcile: (key) => websites.patch(key, { status: { run: ++runs } }, { subresource: "status" }).then(fail),
    });
    await controller.ready();
    proxy.watchDelayMs = 500;
    void controller.run();
    await informer.until(() => informer.list()[0].status?.run >= 3);
    await sleep(100);
    expect(runs).toBe(3);
  });

  test("holds its own key, and no other", async () => {
    const { client, proxy, pool, namespace, controllerOf } = await setUp();
    await pool.list(ConfigMap);
    const written = Promise.withResolvers();
    const runs = { writer: 0, bystander: 0 };
    const controller = controllerOf({
      concurrency: 2,
      async reconcile(key) {
        runs[key]++;
        if (key === "bystander") await written.promise;
        else
          await client
            .resource(ConfigMap)
            .create({ metadata: { namespace, name: "a" } })
            .then(written.resolve);
        return { requeueAfterMs: 1 };
      },
    });
    await controller.ready();
    proxy.watchDelayMs = 50_000;
    for (const key of Object.keys(runs)) controller.trigger(key);
    void controller.run();
    await expect.poll(() => runs.bystander).toBeGreaterThan(3);
    expect(runs.writer).toBe(1);
  });
});

test.each([
  { requeue: true },
  { requeueAfter: 5 },
  { requeueAfterMs: "5" },
  { requeueAfterMs: NaN },
  5000,
  true,
  new Error("x"),
])("the result %j is an error that names the right ones", async (result) => {
  const { websites, createSite, controllerOf, logged } = await setUp();
  const site = await createSite("a", { finalizers: ["example.com/ours"] });
  void controllerOf({ rateLimiter: AN_HOUR, reconcile: () => result }).run();
  const advice = /{ requeueAfterMs: number }.*{ retry: true }/;
  await expect.poll(() => logged[0]?.err.message).toMatch(advice);

  await websites.delete(site);
  const cleaning = withFinalizer(websites, await websites.get(site), "example.com/ours", {
    apply() {},
    cleanup: () => result,
  });
  await expect(cleaning).rejects.toThrow(advice);
  expect(await websites.find(site)).toBeDefined();
});

test("no depth is kept for a priority that is no longer in use", async () => {
  const { controllerOf } = await setUp();
  const seen = [];
  const controller = controllerOf({ reconcile: (key) => void seen.push(key) });
  for (let priority = 0; priority < 100; priority++) controller.trigger(`k${priority}`, { priority });
  void controller.run();
  await expect.poll(() => seen.length).toBe(100);
  expect(controller.status.depth.size).toBe(0);
});

test("a write that outlives its failed run does not cut the wait short either", async () => {
  const { pool, websites, createSite, controllerOf } = await setUp();
  await createSite("a");
  let runs = 0;
  const readAndWrite = async (key) => patchStatus(websites, await websites.get(key), () => ({ runs }));
  const controller = controllerOf({
    rateLimiter: AN_HOUR,
    async reconcile(key) {
      runs++;
      await Promise.all([readAndWrite(key), fail()]);
    },
  });
  void controller.run();
  await expect.poll(async () => (await pool.list(Website))[0].status).toEqual({ runs: 1 });
  await sleep(200);
  expect(runs).toBe(1);
});
