import { setImmediate as turn } from "node:timers/promises";
import { collectGarbage } from "@kubeloom/testing";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Informer } from "../src/index.ts";

const thing = (name, value = 1, uid = name) => ({ metadata: { name, uid }, spec: { fixed: {} }, value });
const put = (...values: Parameters<typeof thing>) => ({ type: "put", object: thing(...values) });
const remove = (...values: Parameters<typeof thing>) => ({ type: "remove", object: thing(...values) });
const snapshot = (...changes) => [{ type: "begin" }, ...changes, { type: "complete" }];

/** A source that the test feeds. `send` resolves once the informer has taken the batch. */
function manualSource() {
  let offer = Promise.withResolvers();
  return {
    description: "things",
    async *changes() {
      for (;;) {
        const { batch, taken } = await offer.promise;
        offer = Promise.withResolvers();
        yield batch;
        taken();
      }
    },
    send: (...batch) => new Promise((taken) => offer.resolve({ batch, taken })),
  };
}

async function synced(changes, options = {}) {
  const source = manualSource();
  const errors = [];
  const informer = new Informer(source, { onError: (error) => errors.push(error), ...options });
  onTestFinished(() => informer.stop());
  await source.send(...snapshot(...changes));
  return { informer, errors, send: source.send };
}

const show = ({ type, key, object, previous, initial }) =>
  `${initial ? "initial " : ""}${type} ${key}=${previous ? `${previous.value}>` : ""}${object.value}`;

function listen(informer, options?, then = (_event): unknown => undefined) {
  const log: string[] = [];
  const subscription = informer.subscribe((event) => {
    log.push(show(event));
    return then(event);
  }, options);
  return { log, subscription };
}

test("reads throw until the first snapshot is whole", async () => {
  const source = manualSource();
  await using informer = new Informer(source, { indexes: { all: () => ["x"] } });
  await source.send({ type: "begin" }, put("a"));
  for (const read of [
    () => informer.get("a"),
    () => informer.list(),
    () => informer.byIndex("all", "x"),
    () => informer.size,
  ]) {
    expect(read).toThrow("Await ready() first");
  }
  await source.send({ type: "interrupted", error: new Error("cut") });
  await source.send(...snapshot(put("b")));
  expect(informer.keysByIndex("all", "x")).toEqual(["b"]);
});

test("a synchronous subscriber sees every event, after the store has changed", async () => {
  const { informer, send } = await synced([put("a")]);
  const stored = [];
  const { log } = listen(informer, {}, ({ key }) => stored.push(informer.get(key)?.value));
  await send(put("a", 2), put("a", 2), put("b"), remove("b", 5), put("a", 3, "other"), remove("unknown"));
  expect(log).toEqual(["initial add a=1", "update a=1>2", "add b=1", "delete b=5", "delete a=2", "add a=3"]);
  expect(stored.slice(1)).toEqual([3, undefined, undefined, 3, 3]);
});

test("unchanged parts of an object keep their identity, and the source's object is left alone", async () => {
  const { informer, send } = await synced([put("a")]);
  const before = informer.get("a");
  const change = put("a", 2);
  await send(change);
  expect(informer.get("a").spec).toBe(before.spec);
  expect(Object.isFrozen(change.object)).toBe(false);
});

test("a subscriber that lags gets one entry for each key", async () => {
  const { informer, send } = await synced([put("first"), put("changed"), put("replaced"), put("gone")]);
  const gate = Promise.withResolvers();
  const { log, subscription } = listen(informer, {}, ({ object }) => (object.value === 0 ? gate.promise : undefined));
  await subscription.ready();
  await send(put("first", 0));
  log.length = 0;
  await send(put("changed", 2), put("brief"), remove("replaced", 2), put("gone", 2));
  await send(put("changed", 3), remove("brief"), put("replaced", 7, "new"), remove("gone", 3));
  expect(subscription.backlog).toBe(3);
  gate.resolve();
  await expect.poll(() => log).toEqual(["update changed=1>3", "delete replaced=2", "delete gone=3", "add replaced=7"]);
});

test("subscribers that throw, reject or lag for 100,000 events harm no other, and end up current", async () => {
  const { informer, errors, send } = await synced([]);
  const gate = Promise.withResolvers();
  informer.subscribe(({ object }) => object.value === 0 && null.boom);
  informer.subscribe(({ object }) => (object.value === 0 ? Promise.reject(new Error("no")) : undefined));
  let heard = 0;
  informer.subscribe(() => heard++);
  const latest = new Map();
  const slow = informer.subscribe(({ key, object }) => gate.promise.then(() => latest.set(key, object.value)));
  for (let round = 0; round < 1000; round++) {
    await send(...Array.from({ length: 100 }, (_, at) => put(`k${at}`, round * 100 + at)));
  }
  expect([heard, slow.backlog]).toEqual([100_000, 100]);
  expect(errors.map(({ cause }) => cause.name)).toEqual(["TypeError", "Error"]);
  gate.resolve();
  await expect
    .poll(() => latest)
    .toEqual(new Map(informer.list().map(({ metadata, value }) => [metadata.name, value])));
  expect(informer.status.state).toBe("live");
});

test("a subscription is ready only when it has handled its initial events", async () => {
  const { informer } = await synced([put("a"), put("b")]);
  const gate = Promise.withResolvers();
  const { log, subscription } = listen(informer, {}, ({ key }) => (key === "b" ? gate.promise : undefined));
  const ready = vi.fn();
  const waiting = subscription.ready().then(ready);
  await turn();
  expect([log.length, ready.mock.calls]).toEqual([2, []]);
  gate.resolve();
  await waiting;
});

test("a subscription to a key or an index value hears only of that", async () => {
  const { informer, send } = await synced([put("a"), put("b", 2)], {
    indexes: { parity: ({ value }) => [String(value % 2)] },
  });
  const byKey = listen(informer, { key: "b" });
  const odd = listen(informer, { index: "parity", value: "1" });
  await send(put("a", 3), put("b", 5), put("a", 4), remove("b", 6));
  expect(byKey.log).toEqual(["initial add b=2", "update b=2>5", "delete b=6"]);
  expect(odd.log).toEqual(["initial add a=1", "update a=1>3", "add b=5", "delete a=4", "delete b=6"]);
  expect(() => informer.removeIndex("parity")).toThrow("has subscribers");
  odd.subscription.unsubscribe();
  informer.removeIndex("parity");
  expect(informer.addIndex("value", ({ value }) => [String(value)]).keysByIndex("value", "4")).toEqual(["a"]);
});

test("for await gets the events, and ends with the informer or at a break", async () => {
  const { informer, send } = await synced([put("a"), put("b")]);
  const log: string[] = [];
  const loop = (async () => {
    for await (const event of informer) log.push(show(event));
  })();
  for await (const event of informer.events({ key: "b" })) {
    expect(show(event)).toBe("initial add b=1");
    break;
  }
  await send(put("a", 2));
  await expect.poll(() => log).toEqual(["initial add a=1", "initial add b=1", "update a=1>2"]);
  await informer.stop();
  await loop;
});

test("a resync replays the cache as updates", async () => {
  const { informer } = await synced([put("a")], { resyncMs: 5 });
  const { log } = listen(informer);
  await expect.poll(() => log.slice(0, 3)).toEqual(["initial add a=1", "update a=1>1", "update a=1>1"]);
});

test("a swap from inside a subscriber keeps the store, and tells only differences", async () => {
  const { informer, send } = await synced([put("same"), put("old")]);
  const next = manualSource();
  const { log } = listen(informer, {}, ({ key, type }) => key === "swap" && type === "add" && informer.setSource(next));
  await send(put("swap"));
  expect([informer.status.state, informer.synced, informer.size]).toEqual(["syncing", false, 3]);
  log.length = 0;
  void send(put("late"));
  void next.send(...snapshot(put("same"), put("swap"), put("new")));
  await informer.ready();
  expect(log).toEqual(["delete old=1", "add new=1"]);
  informer.setSource(undefined);
  expect(informer.status.state).toBe("idle");
});

test("a stop from inside a subscriber ends all callbacks", async () => {
  const { informer } = await synced([put("a"), put("b")]);
  const first = listen(informer, {}, () => informer.stop());
  const second = listen(informer);
  await turn();
  expect([first.log, second.log, informer.status.state]).toEqual([["initial add a=1"], [], "stopped"]);
  await expect(informer.ready()).rejects.toThrow("stopped");
  expect(() => informer.subscribe(() => {})).toThrow("stopped");
});

test("a signal that has aborted starts nothing", async () => {
  const changes = vi.fn();
  const informer = new Informer({ description: "things", changes }, { signal: AbortSignal.abort() });
  await turn();
  expect([informer.status.state, changes.mock.calls]).toEqual(["stopped", []]);
});

test("a transform edits a copy, and one that throws leaves the cache stale, not wrong", async () => {
  const transform = (object) => {
    if (object.value === 13) throw new Error("unlucky");
    delete object.spec;
    return object;
  };
  const { informer, send } = await synced([put("a"), put("b", 13)], { transform });
  expect(informer.list()).toEqual([{ metadata: { name: "a", uid: "a" }, value: 1 }]);
  expect(informer.status).toMatchObject({ state: "stale", error: { message: expect.stringContaining('"b"') } });
  await send(put("b", 14));
  expect([informer.status.state, informer.size]).toEqual(["live", 2]);
});

test("a source that throws is reported and started again", async () => {
  let runs = 0;
  const states = [];
  async function* changes() {
    yield snapshot(put("a", ++runs));
    if (runs === 1) throw new Error("broken");
    await new Promise(() => {});
  }
  await using informer = new Informer({ description: "things", changes }, { onError() {} });
  informer.onStatus(({ state, error }) => states.push([state, error?.message]));
  await expect
    .poll(() => states)
    .toEqual([
      ["live", undefined],
      ["stale", "broken"],
      ["live", undefined],
    ]);
  expect(informer.get("a").value).toBe(2);
});

test("every subscriber's own picture converges, whenever it joins and however it lags", async () => {
  const object = fc.tuple(fc.constantFrom("a", "b", "c"), fc.nat(3), fc.constantFrom("x", "y"));
  const change = fc.oneof(
    object.map((values) => put(...values)),
    object.map((values) => remove(...values)),
  );
  const step = fc.oneof(
    fc.array(change, { maxLength: 4 }),
    fc.array(change, { maxLength: 4 }).map((changes) => snapshot(...changes)),
    fc.record({ turns: fc.nat(3), filtered: fc.boolean() }),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 25, size: "max" }), async (steps) => {
      const { informer, errors, send } = await synced([], { indexes: { parity: ({ value }) => [String(value % 2)] } });
      const pictures = [];
      for (const each of steps) {
        if (Array.isArray(each)) {
          await send(...each);
          continue;
        }
        const picture = { seen: new Map(), filtered: each.filtered, busy: false };
        const subscriber = ({ type, key, object, previous }) => {
          expect(picture.busy).toBe(false);
          expect(picture.seen.has(key)).toBe(type !== "add");
          if (type === "update") expect(previous).toBe(picture.seen.get(key));
          if (type !== "add") expect(object.metadata.uid).toBe(picture.seen.get(key).metadata.uid);
          if (type === "delete") picture.seen.delete(key);
          else picture.seen.set(key, object);
          if (each.turns === 0) return undefined;
          picture.busy = true;
          return (async () => {
            for (let left = each.turns * 4; left > 0; left--) await Promise.resolve();
            picture.busy = false;
          })();
        };
        pictures.push(
          Object.assign(picture, {
            subscription: informer.subscribe(subscriber, each.filtered ? { index: "parity", value: "1" } : {}),
          }),
        );
      }
      while (pictures.some(({ busy, subscription }) => busy || subscription.backlog > 0)) await turn();
      for (const { seen, filtered } of pictures) {
        expect(new Set(seen.values())).toEqual(new Set(filtered ? informer.byIndex("parity", "1") : informer.list()));
      }
      expect(errors).toEqual([]);
    }),
    { seed: 3, numRuns: 400 },
  );
});

test("a subscriber that is stuck costs no memory for objects that come and go", async () => {
  const { informer, send } = await synced([put("a"), put("b"), put("c")]);
  let calls = 0;
  informer.subscribe(() => (++calls === 1 ? Promise.resolve() : new Promise(() => {})));
  await expect.poll(() => calls).toBe(2);
  const heapAfterChurn = async (rounds) => {
    for (let round = 0; round < rounds; round++)
      await send(...Array.from({ length: 500 }, (_, at) => [put(`${at}`), remove(`${at}`)]).flat());
    collectGarbage();
    return process.memoryUsage().heapUsed;
  };
  const before = await heapAfterChurn(10);
  expect((await heapAfterChurn(200)) - before).toBeLessThan(2e6);
});
