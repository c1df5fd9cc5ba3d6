import { typeOf } from "@kubeloom/client";
import { describe, expect, test } from "vitest";
import { createInformer, InformerPool } from "../src/index.ts";
import { ConfigMap, isList, isSnapshot, isWatch, useCluster } from "./support.ts";

const setUp = useCluster();
/** As a proxy that answers in JSON, whatever it is asked for. */
const rewriting = (change) => (exchange) => {
  exchange.headers.accept = "application/json";
  exchange.forward({ rewrite: (chunk) => change(String(chunk)) });
};
const quiet = { onError() {}, streamingList: false };

describe("an object with no name", () => {
  const dropName = rewriting((text) => text.replace('"name":"b",', ""));

  test("in a watch leads to a new snapshot", async () => {
    const { proxy, create, follow } = await setUp();
    proxy.intercept(isWatch, dropName, { times: 1 });
    const { sees, reaches, watching } = follow(quiet);
    await watching();
    await create("b");
    await sees("add b=1");
    await reaches("live");
  });

  test.each([
    [1, ["add a=1", "add b=1"]],
    [Infinity, ["add a=1"]],
  ])("in %d lists does not keep the cache from going live", async (times, events) => {
    const { proxy, create, follow } = await setUp();
    for (const name of "ab") await create(name);
    proxy.intercept(isList, dropName, { times });
    const { sees, reaches } = follow(quiet);
    await sees(...events);
    await reaches("live");
  });
});

describe("a kind that cannot be watched", () => {
  const withoutVersion = rewriting((text) => text.replace(/"metadata":\{"resourceVersion":"\d+"\}/, '"metadata":{}'));
  const withoutVerb = rewriting((text) => text.replaceAll(',"watch"]', "]"));

  test.each([
    ["no resourceVersion", isList, withoutVersion],
    ["does not allow", isWatch, (exchange) => exchange.fail(405)],
    ["no watch for this kind", ({ path }) => path === "/api/v1", withoutVerb],
  ])("is listed again and again, and its status says %j", async (reason, matches, handle) => {
    const { proxy, create, remove, follow } = await setUp();
    proxy.intercept(matches, handle);
    await create("a");
    const { informer, sees } = follow({ streamingList: false, pollIntervalMs: 50 });
    await expect
      .poll(() => informer.status)
      .toMatchObject({ state: "live", polling: { intervalMs: 50, reason: expect.stringContaining(reason) } });
    await create("b");
    await sees("add a=1", "add b=1");
    await remove("a");
    await sees("add a=1", "add b=1", "delete a=1");
  });

  test("is watched as soon as it can be", async () => {
    const { proxy, follow } = await setUp();
    const heal = proxy.intercept(isList, withoutVersion);
    const { informer, watching } = follow({ streamingList: false, pollIntervalMs: 50 });
    await informer.ready();
    expect(informer.status.polling).toBeDefined();
    heal();
    await watching();
    await expect.poll(() => informer.status.polling).toBeUndefined();
  });

  test("is not confused with an answer that is no list", async () => {
    const { proxy, follow } = await setUp();
    proxy.intercept(isList, ({ response }) => response.end('{"ok":true}'));
    await expect(follow(quiet).informer.ready({ failFast: true })).rejects.toThrow("is not a list");
  });
});

test("a wait that is given up says what was not met", async () => {
  const { follow } = await setUp();
  const { informer } = follow();
  await informer.ready();
  const waiting = informer.until(() => informer.size > 0, {
    signal: AbortSignal.timeout(10),
    description: "an object",
  });
  await expect(waiting).rejects.toMatchObject({
    code: "NOT_MET",
    message: expect.stringMatching(/^Gave up waiting for an object\. The cache of .* is live\.$/),
    cause: { name: "TimeoutError" },
  });
});

test("a lease's waits end at its release, though the informer goes on", async () => {
  const { client, proxy, namespace } = await setUp();
  proxy.intercept(isSnapshot, () => {});
  await using pool = new InformerPool(client, { namespace });
  const [released, kept] = [pool.lease(ConfigMap), pool.lease(ConfigMap)];
  const waits = Promise.allSettled([released.ready(), released.current(), released.subscribe(() => {}).ready()]);
  released.release();
  expect((await waits).map(({ reason }) => reason.code)).toEqual(["CLOSED", "CLOSED", "CLOSED"]);
  expect(kept.status.state).toBe("syncing");
});

test("a wrong argument is an error, not a cache of everything or of nothing", async () => {
  const { client, namespace, create, follow } = await setUp();
  await create("a");
  const { informer } = follow({ fieldSelector: { "metadata.name": "a" } });
  await informer.ready();
  expect(informer.size).toBe(1);
  await using pool = new InformerPool(client);
  for (const [call, why] of [
    [() => follow({ namespace: "a,b" }), "not a valid namespace"],
    [() => follow({ namespace: ["a", "b"] }), "not a valid namespace"],
    [() => follow({ selector: "a=b" }), 'no option "selector"'],
    [() => createInformer(client, ConfigMap, namespace), "Expected options"],
    [() => createInformer(Promise.resolve(client), ConfigMap), "await connect()"],
    [() => informer.list(namespace), "Expected options"],
    [() => informer.list({ namespace: "a,b" }), "not a valid namespace"],
    [() => informer.get({ namespace, name: "a" }), "must be a string"],
    [() => new InformerPool(client, { namespace: "Default" }), "not a valid namespace"],
    [() => new InformerPool(client, [namespace]), "Expected options"],
    [() => new InformerPool(client, { labelSelector: "a=b" }), 'no option "labelSelector"'],
    [() => pool.lease(ConfigMap, namespace), "Expected options"],
    [() => pool.list(ConfigMap, namespace), "Expected options"],
  ])
    await expect(async () => call()).rejects.toThrow(why);
});

test("a metadata-only object tells its real type, and no copy of it can be written whole", async () => {
  const { client, namespace, create, follow } = await setUp();
  await create("a");
  const { informer } = follow({ metadataOnly: true }, { apiVersion: "v1", resource: "configmaps", namespaced: true });
  await informer.ready();
  const object = informer.get(`${namespace}/a`);
  expect(typeOf(object)).toEqual(ConfigMap);
  for (const copy of [structuredClone(object), { kind: object.kind, metadata: object.metadata }])
    await expect(client.resource(ConfigMap).update(copy)).rejects.toThrow("cannot be written whole");
});
