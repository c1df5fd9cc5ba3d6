import { setTimeout as sleep } from "node:timers/promises";
import { seededRandom, startCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MultiCluster } from "../src/index.ts";

// A kind with no objects of the server's own, so that a wide watch sees only this file's.
const Limits = { apiVersion: "v1", kind: "LimitRange" };
const RULES = [{ apiGroups: [""], resources: ["limitranges"], verbs: ["get", "list", "watch"] }];
const ALL = undefined;

let server;
beforeAll(async () => void (server = await startCluster()));
afterAll(() => server?.stop());

async function scene({ token, ...options } = {}) {
  const namespaces = [await server.createNamespace(), await server.createNamespace()];
  const proxy = await server.proxy({ token });
  const errors = [];
  const fleet = new MultiCluster({ onError: (error) => errors.push(error), ...options });
  const pathOf = (namespace) => `/api/v1/namespaces/${namespace}/limitranges`;
  onTestFinished(async () => {
    await fleet.stop();
    expect(errors.filter(({ code }) => code !== "FORBIDDEN")).toEqual([]);
    for (const namespace of namespaces) await server.request("DELETE", pathOf(namespace));
  });
  const config = { server: proxy.url, ca: proxy.ca, token: proxy.token };
  const events = [];
  const subscription = fleet.feed(Limits).subscribe((event) => void events.push(event));
  return {
    fleet,
    proxy,
    namespaces,
    events,
    subscription,
    heard: () => events.map(({ type, object, left }) => `${type} ${object.metadata.name}${left ? " left" : ""}`),
    select: (...scopes) => fleet.set("c", { config, resources: scopes.map((namespace) => ({ ...Limits, namespace })) }),
    create: (namespace, name) => server.request("POST", pathOf(namespace), { metadata: { name } }),
    touch: (namespace, name, step) =>
      server.request("PATCH", `${pathOf(namespace)}/${name}`, { metadata: { labels: { step: String(step) } } }),
    remove: (namespace, name) => server.request("DELETE", `${pathOf(namespace)}/${name}`),
    watched: () => proxy.watches.map(({ path }) => path),
  };
}

test("widening and narrowing tell only of the objects that come into the selection or leave it", async () => {
  const { namespaces, select, create, heard, watched } = await scene();
  const [first, second] = namespaces;
  await create(first, "a");
  await create(second, "b");
  select(first);
  await expect.poll(heard).toEqual(["add a"]);
  select(ALL);
  await expect.poll(watched).toEqual(["/api/v1/limitranges"]);
  await expect.poll(heard).toEqual(["add a", "add b"]);
  select(second);
  await expect.poll(watched).toEqual([`/api/v1/namespaces/${second}/limitranges`]);
  expect(heard()).toEqual(["add a", "add b", "delete a left"]);
});

test("while a wider watch is forbidden, the narrow one goes on, and a wide answer is not whole", async () => {
  const user = await server.createUser();
  const { fleet, namespaces, select, create, touch, heard } = await scene({ token: user.token });
  const [namespace] = namespaces;
  await user.grant(RULES, { namespace });
  await create(namespace, "a");
  select(namespace);
  await expect.poll(heard).toEqual(["add a"]);
  select(ALL);
  await expect.poll(() => fleet.failures(Limits)).toMatchObject([{ error: { code: "FORBIDDEN" }, stale: false }]);
  await touch(namespace, "a", 1);
  await expect.poll(heard).toEqual(["add a", "update a"]);
  expect(await fleet.list(Limits, { namespace })).toMatchObject({ items: [{ cluster: "c" }], failures: [] });
  await expect(fleet.cluster("c").list(Limits)).rejects.toMatchObject({ code: "FORBIDDEN" });
});

test("a namespace or a kind that is not watched is a failure across clusters, and a live read in one", async () => {
  const { fleet, namespaces, select, create } = await scene({ transform: (object) => ({ ...object, seen: true }) });
  const [first, second] = namespaces;
  await create(second, "b");
  select(first);
  const notWatched = { items: [], failures: [{ cluster: "c", error: { code: "NOT_WATCHED" }, stale: false }] };
  expect(await fleet.list(Limits, { namespace: second })).toMatchObject(notWatched);
  expect(await fleet.list({ apiVersion: "v1", kind: "Secret" })).toMatchObject(notWatched);
  expect(await fleet.cluster("c").get(Limits, `${second}/b`)).toMatchObject({ seen: true });
  expect(await fleet.cluster("c").list(Limits, { namespace: second })).toMatchObject([{ seen: true }]);
});

test("a key is outside a feed once its namespace, its kind or its cluster's configuration is gone", async () => {
  const { fleet, namespaces, select, subscription } = await scene();
  const [first, second] = namespaces;
  const excluded = () => [
    ...namespaces.map((namespace) => fleet.feed(Limits).excludes(`c|${namespace}/a`)),
    fleet.cluster("c").feed(Limits).excludes(`${first}/a`),
  ];
  select(first, second);
  await subscription.ready();
  expect(excluded()).toEqual([false, false, false]);
  select(second);
  expect(excluded()).toEqual([true, false, true]);
  select();
  expect(fleet.feed(Limits).status).toMatchObject({ state: "idle", error: { code: "NOT_WATCHED" } });
  expect(excluded()).toEqual([true, true, true]);
  fleet.set("c", { config: new Error("No credentials") });
  expect(excluded()).toEqual([true, true, true]);
  expect(() => fleet.set("c", { config: {}, resources: [{ ...Limits, namespaces }] })).toThrow(/no "namespaces"/);
});

test.for([1, 2, 3])("as slow watches hand over, no wanted object vanishes or goes back in time (%i)", async (seed) => {
  const random = seededRandom(seed);
  const { proxy, namespaces, events, select, create, touch, remove, watched } = await scene();
  const [kept, other] = namespaces;
  const selections = [[kept], [ALL], [kept, other]];
  const stored = new Map();
  let deletions = 0;
  select(kept);
  for (let step = 0; step < 80; step++) {
    const name = `o${Math.floor(random() * 4)}`;
    const dice = random();
    if (dice < 0.25) {
      proxy.watchDelayMs = random() < 0.5 ? 0 : 40;
      select(...selections[Math.floor(random() * 3)]);
      await sleep(random() * 30);
    } else if (!stored.has(name)) {
      stored.set(name, await create(kept, name));
    } else if (dice < 0.45) {
      await remove(kept, name);
      stored.delete(name);
      deletions++;
    } else {
      stored.set(name, await touch(kept, name, step));
    }
  }
  select(kept);
  const versionOf = ({ metadata }) => Number(metadata.resourceVersion);
  const mirror = () => {
    const versions = new Map();
    for (const { type, object } of events) {
      if (type === "delete") versions.delete(object.metadata.name);
      else versions.set(object.metadata.name, versionOf(object));
    }
    return versions;
  };
  await expect.poll(mirror).toEqual(new Map([...stored].map(([name, object]) => [name, versionOf(object)])));
  await expect.poll(watched).toHaveLength(1);

  const deletes = events.filter(({ type }) => type === "delete");
  const alive = new Set([...stored.values()].map(({ metadata }) => metadata.uid));
  const deletedIds = deletes.map(({ object }) => object.metadata.uid);
  expect(deletes.length).toBeLessThanOrEqual(deletions);
  expect(new Set(deletedIds).size).toBe(deletes.length);
  expect(deletes.filter(({ left, object }) => left || alive.has(object.metadata.uid))).toEqual([]);
  expect(events.filter(({ previous, object }) => previous && versionOf(object) <= versionOf(previous))).toEqual([]);
});
