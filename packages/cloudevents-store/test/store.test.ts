import { addFinalizer, Controller, patchStatus, withFinalizer } from "@kubeloom/controller";
import { Informer } from "@kubeloom/informer";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ResourceStore } from "../src/index.ts";
import { settle } from "./support.ts";

const DELETED_AT = "2026-01-01T00:00:00Z";
const thing = (name, metadata = {}, spec = {}) => ({
  metadata: { namespace: "ns", name, uid: `id-${name}`, generation: 1, ...metadata },
  spec,
});
const deleted = (name, metadata = {}) => thing(name, { deletionTimestamp: DELETED_AT, ...metadata });

async function observe(source, options = {}) {
  const informer = new Informer(source, options);
  onTestFinished(() => informer.stop());
  const events = [];
  informer.subscribe(({ type, key }) => void events.push(`${type} ${key}`));
  await informer.ready();
  return { informer, events };
}

describe("local writes", () => {
  test("add, update and delete show in get and list at once", () => {
    const store = new ResourceStore();
    const added = store.add(thing("a", { labels: { team: "blue" } }));
    store.add(thing("b"));
    expect(store.list({ labelSelector: "team=blue" })).toEqual([added]);
    expect(store.list({ fieldSelector: "metadata.name=b" })).toHaveLength(1);
    const updated = store.update({ ...added, spec: { size: 2 } });
    expect([store.get("ns/a"), store.getById("id-a")]).toEqual([updated, updated]);
    expect(Object.isFrozen(updated.spec)).toBe(true);
    store.delete("ns/a");
    expect([store.get("ns/a"), store.getById("id-a"), store.size]).toEqual([undefined, undefined, 1]);
  });

  test("refuses a taken name or id, a missing object and an old version", () => {
    const store = new ResourceStore();
    const first = store.add(thing("a"));
    store.update({ ...first, spec: { size: 2 } });
    const code = (code) => expect.objectContaining({ code });
    expect(() => store.add(thing("a", { uid: "other" }))).toThrow(code("ALREADY_EXISTS"));
    expect(() => store.add(thing("b", { uid: "id-a" }))).toThrow(code("ALREADY_EXISTS"));
    expect(() => store.update(thing("b"))).toThrow(code("NOT_FOUND"));
    expect(() => store.update({ ...first, spec: { size: 3 } })).toThrow(code("CONFLICT"));
    expect(store.get("ns/a").spec).toEqual({ size: 2 });
  });

  test("an object stays while finalizers remain, and its deletion cannot be undone", () => {
    const store = new ResourceStore();
    store.add(thing("a", { finalizers: ["x", "y"] }));
    store.delete("ns/a");
    expect(store.update(thing("a", { finalizers: ["y"] })).metadata.deletionTimestamp).toBeDefined();
    store.update(thing("a"));
    expect(store.size).toBe(0);
  });
});

describe("watching", () => {
  test("the store has changed before a watcher hears of it", async () => {
    const store = new ResourceStore();
    const { informer } = await observe(store);
    const seen = [];
    informer.subscribe(({ key }) => void seen.push(store.get(key)?.spec.size));
    for (const write of [
      () => store.add(thing("a", {}, { size: 1 })),
      () => store.update(thing("a", {}, { size: 2 })),
      () => store.delete("ns/a"),
    ]) {
      write();
      await settle();
    }
    expect(seen).toEqual([1, 2, undefined]);
  });

  test("each watcher gets every event, and one that stops ends no other", async () => {
    const store = new ResourceStore();
    const [first, second] = [store.watch(), store.watch()];
    store.add(thing("a"));
    expect([(await first.next()).value.key, (await second.next()).value.key]).toEqual(["ns/a", "ns/a"]);
    await first.return();
    store.add(thing("b"));
    expect((await second.next()).value.key).toBe("ns/b");
    expect((await first.next()).done).toBe(true);
    expect((await store.watch().next()).value).toMatchObject({ type: "add", initial: true });
  });

  test("a watcher that does not read blocks nothing, and gets a snapshot in place of its backlog", async () => {
    const store = new ResourceStore();
    store.add(thing("a"));
    const batches = store.changes({ signal: new AbortController().signal })[Symbol.asyncIterator]();
    await batches.next();
    for (let size = 0; size <= 20_000; size++) store.receive("Modified", thing("a", {}, { size }));
    expect((await batches.next()).value).toMatchObject([
      { type: "begin" },
      { object: { spec: { size: 20_000 } } },
      { type: "complete" },
    ]);
  });

  test("a watch starts with what is there, and heeds its namespace and selector", async () => {
    const store = new ResourceStore();
    const blue = { labels: { team: "blue" } };
    store.add(thing("a", blue));
    store.add(thing("elsewhere", { ...blue, namespace: "other" }));
    store.add(thing("b"));
    const { events } = await observe(store.select({ namespace: "ns", labelSelector: "team=blue" }));
    store.update(thing("b", blue));
    store.update(thing("a"));
    store.delete("ns/a");
    await settle();
    expect(events).toEqual(["add ns/a", "add ns/b", "delete ns/a"]);
  });

  test("the store's signal ends its watches", async () => {
    const stopping = new AbortController();
    const store = new ResourceStore({ signal: stopping.signal });
    const next = store.watch().next();
    stopping.abort();
    expect([(await next).done, (await store.watch().next()).done]).toEqual([true, true]);
  });

  test("informers that start at any time end up equal to the store", async () => {
    const step = fc.record({
      action: fc.constantFrom("Added", "Modified", "Deleted", "watch", "wait"),
      name: fc.constantFrom("a", "b", "c"),
      uid: fc.constantFrom("1", "2", "3", "4"),
      generation: fc.nat(4),
      finalizers: fc.subarray(["x"]),
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: "max" }), async (steps) => {
      const stopping = new AbortController();
      const store = new ResourceStore({ signal: stopping.signal });
      const informers = [new Informer(store)];
      for (const [size, { action, name, ...metadata }] of steps.entries()) {
        if (action === "watch") informers.push(new Informer(store));
        else if (action === "wait") await Promise.resolve();
        else store.receive(action, action === "Deleted" ? deleted(name, metadata) : thing(name, metadata, { size }));
      }
      await settle();
      for (const informer of informers) expect(new Set(informer.list())).toEqual(new Set(store.list()));
      for (const object of store.list()) expect(store.getById(object.metadata.uid)).toBe(object);
      stopping.abort();
    });
    await fc.assert(property, { seed: 7 });
  });

  test("indexes, a controller and its helpers run on it", async () => {
    const store = new ResourceStore();
    const { informer } = await observe(store, { indexes: { size: ({ spec }) => [String(spec.size)] } });
    const cleaned = [];
    await using controller = new Controller({
      name: "things",
      for: informer,
      reconcile: async (key) =>
        store.get(key) &&
        withFinalizer(store, store.get(key), "cleanup", {
          async apply(object) {
            await patchStatus(store, object, ({ spec }) => ({ size: spec.size }));
          },
          cleanup: () => void cleaned.push(key),
        }),
    });
    void controller.run();
    store.receive("Added", thing("a", {}, { size: 3 }));
    await expect.poll(() => informer.byIndex("size", "3")[0]?.status).toEqual({ size: 3 });
    store.receive("Deleted", deleted("a"));
    await expect.poll(() => informer.size).toBe(0);
    expect(cleaned).toEqual(["ns/a"]);
  });
});

describe("received resources", () => {
  test("a delete that carries finalizers marks the object, and one without them removes it", async () => {
    const store = new ResourceStore();
    store.receive("Added", thing("a", {}, { size: 1 }));
    const { events } = await observe(store);
    expect(store.receive("Deleted", thing("a"))).toBe("malformed");
    store.receive("Deleted", deleted("a", { finalizers: ["theirs"] }));
    expect(store.get("ns/a")).toMatchObject({ metadata: { deletionTimestamp: DELETED_AT }, spec: { size: 1 } });
    store.receive("Deleted", deleted("a"));
    await settle();
    expect(events).toEqual(["add ns/a", "update ns/a", "delete ns/a"]);
  });

  test("a delete removes nothing while a local finalizer remains", async () => {
    const store = new ResourceStore();
    store.receive("Added", thing("a"));
    await addFinalizer(store, store.get("ns/a"), "ours");
    store.receive("Deleted", deleted("a"));
    expect(store.get("ns/a").metadata).toMatchObject({ deletionTimestamp: DELETED_AT, finalizers: ["ours"] });
  });

  test("the id decides: Modified creates, and nothing overwrites or deletes another object of that name", () => {
    const store = new ResourceStore();
    expect(store.receive("Modified", thing("a"))).toBe("applied");
    expect(store.receive("Added", thing("a", { uid: "other" }))).toBe("conflict");
    store.receive("Deleted", deleted("a", { uid: "other", finalizers: ["x"] }));
    store.receive("Modified", thing("renamed", { uid: "id-a", generation: 2 }));
    expect(store.list()).toMatchObject([thing("a", { generation: 2 })]);
    expect(store.get("ns/a").metadata.deletionTimestamp).toBeUndefined();
  });

  test("an update keeps the local status and finalizers, and an older one is ignored", () => {
    const store = new ResourceStore();
    store.receive("Added", thing("a", { generation: 2 }));
    store.update({ ...thing("a", { generation: 2, finalizers: ["ours"] }), status: { ready: true } });
    expect(store.receive("Added", thing("a", { generation: 3 }, { size: 3 }))).toBe("applied");
    expect(store.receive("Modified", thing("a", { generation: 3 }, { size: 3 }))).toBe("duplicate");
    expect(store.receive("Modified", thing("a", { generation: 2 }))).toBe("stale");
    expect(store.get("ns/a")).toMatchObject({
      metadata: { finalizers: ["ours"] },
      spec: { size: 3 },
      status: { ready: true },
    });
  });

  test("unversioned updates are ordered by their time", () => {
    const store = new ResourceStore();
    const send = (size, time) => store.receive("Modified", thing("a", { generation: 0 }, { size }), { time });
    expect([send(1, 10), send(3, 30), send(2, 20)]).toEqual(["applied", "applied", "stale"]);
  });

  test("an update does not bring back an object that is being deleted", () => {
    const store = new ResourceStore();
    store.receive("Added", thing("a", {}, { size: 1 }));
    store.receive("Deleted", deleted("a", { finalizers: ["x"] }));
    expect(store.receive("Modified", thing("a", { generation: 2 }, { size: 2 }))).toBe("deleting");
    expect(store.get("ns/a")).toMatchObject({ metadata: { deletionTimestamp: DELETED_AT }, spec: { size: 1 } });
  });

  test("a late copy does not recreate a deleted object, but a real recreation with the same id works", () => {
    const store = new ResourceStore();
    store.receive("Added", thing("a", { generation: 2 }), { id: "e1", time: 10 });
    store.receive("Deleted", deleted("a", { generation: 2 }), { id: "e2", time: 20 });
    expect(store.receive("Added", thing("a", { generation: 2 }), { id: "e1" })).toBe("stale");
    expect(store.receive("Added", thing("a"), { id: "e0", time: 5 })).toBe("stale");
    expect(store.receive("Modified", thing("a"))).toBe("stale");
    expect(store.receive("Added", thing("a"), { id: "e3", time: 30 })).toBe("applied");
    expect(store.receive("Deleted", deleted("a", { generation: 2 }), { id: "e2", time: 20 })).toBe("stale");
    expect(store.presence("id-a")).toBe("present");
  });

  test("a delete that overtakes its create wins, and is remembered only for a while", () => {
    vi.useFakeTimers({ toFake: ["performance"] });
    onTestFinished(() => vi.useRealTimers());
    const store = new ResourceStore({ tombstoneMs: 1000 });
    store.receive("Deleted", deleted("a"), { time: 20 });
    expect([store.receive("Added", thing("a"), { time: 10 }), store.presence("id-a")]).toEqual(["stale", "deleted"]);
    vi.advanceTimersByTime(1001);
    expect(store.presence("id-a")).toBe("unknown");
  });
});
