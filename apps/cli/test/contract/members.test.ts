import { setTimeout as sleep } from "node:timers/promises";
import { Controller, runOperator } from "@kubeloom/controller";
import { freePort, seededRandom } from "@kubeloom/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { ConfigMap, hear, SETS } from "./sets.ts";

const namesOf = (objects) => objects.map(({ metadata }) => String(metadata.name)).sort();
const byColor = ({ data }) => (data?.color ? [data.color] : []);

describe.for(SETS)("$name", ({ use }) => {
  const open = use();

  /** Two members, with the objects "a" and "b". */
  async function withTwo(options) {
    const scene = await open(options);
    const [one, two] = [await scene.addMember(), await scene.addMember()];
    await one.create("a", { color: "red", secret: "s" });
    await two.create("b", { color: "red", secret: "s" });
    await one.join();
    await two.join();
    return { ...scene, one, two };
  }

  function runController(set, reconcile) {
    const logged = [];
    const log = (fields, message) => logged.push([message, fields.err]);
    const logger = { debug() {}, info() {}, warn: log, error: log };
    const controller = new Controller({ name: "test", for: set.feed(ConfigMap), reconcile, logger, concurrency: 2 });
    onTestFinished(() => controller.stop());
    void controller.run();
    return { controller, logged };
  }

  test("a subscriber hears what is there, and then each change and each member that joins", async () => {
    const { set, one, two, addMember } = await withTwo();
    const { heard, subscription } = hear(set.feed(ConfigMap));
    await subscription.ready();
    expect(new Set(heard.splice(0))).toEqual(new Set([`add ${one.feedKey("a")}`, `add ${two.feedKey("b")}`]));
    const three = await addMember();
    await three.create("c");
    await one.update("a", { color: "blue" });
    await expect.poll(() => heard).toEqual([`update ${one.feedKey("a")}`]);
    await three.join();
    await expect.poll(() => heard.slice(1)).toEqual([`add ${three.feedKey("c")}`]);
    await expect.poll(() => set.feed(ConfigMap).status.state).toBe("live");
  });

  test("a reader gets, lists and finds by index, and sees its own writes", async () => {
    const { set, one } = await withTwo();
    const { reader, namespace } = one;
    set.addIndex(ConfigMap, "color", byColor);
    expect(await reader.get(ConfigMap, `${namespace}/none`)).toBeUndefined();
    await expect(reader.get(ConfigMap, "a")).rejects.toThrow(/in namespaces: give/);
    expect(namesOf(await reader.list(ConfigMap, { namespace }))).toEqual(["a"]);
    expect(await reader.list(ConfigMap, { namespace, labelSelector: "no=match" })).toEqual([]);
    for (const color of ["green", "blue", "black"]) {
      await reader.client.resource(ConfigMap).patch(`${namespace}/a`, { data: { color } });
      expect(await reader.get(ConfigMap, `${namespace}/a`)).toMatchObject({ data: { color } });
      expect(namesOf(await reader.byIndex(ConfigMap, "color", color, { namespace }))).toEqual(["a"]);
    }
    expect(await reader.byIndex(ConfigMap, "color", "red", { namespace })).toEqual([]);
  });

  test("an index may be added again, but not with another function, and an unknown one is an error", async () => {
    const { set, one } = await withTwo();
    for (const owner of [set, set, one.reader]) owner.addIndex(ConfigMap, "color", byColor);
    expect(() => set.addIndex(ConfigMap, "color", () => [])).toThrow(/another index called "color"/);
    await expect(one.reader.byIndex(ConfigMap, "size", "1")).rejects.toThrow(/no index called "size"/);
  });

  test("leaving is not deletion: reads reject, and subscribers can tell", async () => {
    const { set, one, two } = await withTwo();
    const { reader, namespace } = one;
    set.addIndex(ConfigMap, "color", byColor);
    const { heard, subscription } = hear(set.feed(ConfigMap));
    await subscription.ready();
    await two.remove("b");
    await expect.poll(() => heard.slice(2)).toEqual([`delete ${two.feedKey("b")}`]);
    await one.leave();
    await expect.poll(() => heard.slice(3)).toEqual([`delete ${one.feedKey("a")} left`]);
    for (const read of [
      () => reader.get(ConfigMap, `${namespace}/a`),
      () => reader.list(ConfigMap, { namespace }),
      () => reader.byIndex(ConfigMap, "color", "red", { namespace }),
    ]) {
      await expect(read()).rejects.toMatchObject({ code: "NOT_MEMBER" });
    }
    await one.join();
    expect(await reader.get(ConfigMap, `${namespace}/a`)).toMatchObject({ data: { color: "red" } });
    await expect.poll(() => heard.slice(4)).toEqual([`add ${one.feedKey("a")}`]);
  });

  test("one reconciler cleans up after a deletion, and a member's leaving drops its keys quietly", async () => {
    const { set, one, two, locate } = await withTwo();
    const [started, cleanedUp] = [[], []];
    const hasLeft = Promise.withResolvers();
    const { logged } = runController(set, async (feedKey) => {
      started.push(feedKey);
      if (feedKey === one.feedKey("a")) await hasLeft.promise;
      const { reader, key } = locate(feedKey);
      const map = await reader.get(ConfigMap, key);
      if (!map) cleanedUp.push(feedKey);
      else if (!map.data.seen) await reader.client.resource(ConfigMap).patch(key, { data: { seen: "yes" } });
    });
    await expect.poll(() => two.reader.get(ConfigMap, `${two.namespace}/b`)).toMatchObject({ data: { seen: "yes" } });
    await one.leave();
    hasLeft.resolve();
    await two.remove("b");
    await expect.poll(() => cleanedUp).toEqual([two.feedKey("b")]);
    // Long enough for several retries, if there were any.
    await sleep(300);
    expect(started.filter((key) => key === one.feedKey("a"))).toHaveLength(1);
    expect([cleanedUp.length, logged]).toEqual([1, []]);
  });

  test("a key whose own member stays is retried when it reads one that has left", async () => {
    const { set, one, two } = await withTwo();
    await one.leave();
    const [found, logger] = [[], { debug() {}, info() {}, warn() {}, error() {} }];
    const reconcile = async () => void found.push(await one.reader.get(ConfigMap, `${one.namespace}/a`));
    const controller = new Controller({ name: "test", for: two.reader.feed(ConfigMap), reconcile, logger });
    onTestFinished(() => controller.stop());
    controller.watch(one.reader.feed(ConfigMap), () => undefined);
    void controller.run();
    await controller.ready();
    await sleep(100);
    await one.join();
    await expect.poll(() => found.length).toBeGreaterThanOrEqual(one.reader === set ? 2 : 1);
  });

  test("a member that fails from the start holds up only itself, is named, and spoils a whole answer", async () => {
    const { set, addMember, list } = await open();
    const [one, two] = [await addMember(), await addMember()];
    await one.create("a");
    await two.create("b");
    const heal = one.fail();
    await one.join();
    await two.join();
    const reconciled = [];
    runController(set, (key) => void reconciled.push(key));
    await expect.poll(() => reconciled).toEqual([two.feedKey("b")]);
    expect(await two.reader.get(ConfigMap, `${two.namespace}/b`)).toBeDefined();
    await expect(one.reader.get(ConfigMap, `${one.namespace}/a`)).rejects.toMatchObject({ code: "FORBIDDEN" });
    expect((await list()).isWhole).toBe(false);
    const { state, error } = set.feed(ConfigMap).status;
    expect([state, error.message]).toEqual(["stale", expect.stringContaining(one.name)]);
    heal();
    await expect.poll(() => reconciled).toEqual([two.feedKey("b"), one.feedKey("a")]);
    await expect.poll(async () => (await list()).isWhole).toBe(true);
    expect(namesOf((await list()).objects)).toEqual(["a", "b"]);
  });

  test("every read is transformed, from a cache or from the server", async () => {
    const transform = (map) => {
      delete map.data?.secret;
      return map;
    };
    const { set, one, list } = await withTwo({ transform });
    const { reader, namespace } = one;
    set.addIndex(ConfigMap, "color", byColor);
    const objects = [
      await reader.get(ConfigMap, `${namespace}/a`),
      ...(await reader.list(ConfigMap)).filter(({ data }) => data?.color),
      ...(await reader.byIndex(ConfigMap, "color", "red")),
      ...(await list()).objects,
    ];
    expect(objects.length).toBeGreaterThanOrEqual(5);
    expect(objects.filter(({ data }) => "secret" in data)).toEqual([]);
  });

  test("an object that the transform throws on is not taken for absent", async () => {
    const transform = (map) => {
      if (map.metadata.name === "a") throw new Error("A broken transform");
      return map;
    };
    const { one, two, list } = await withTwo({ transform, onError() {} });
    await expect(one.reader.get(ConfigMap, `${one.namespace}/a`)).rejects.toThrow(/transform threw/);
    await expect(one.reader.list(ConfigMap, { namespace: one.namespace })).rejects.toThrow(/transform threw/);
    expect(await one.reader.get(ConfigMap, `${one.namespace}/none`)).toBeUndefined();
    expect(namesOf(await two.reader.list(ConfigMap, { namespace: two.namespace }))).toEqual(["b"]);
    expect((await list()).isWhole).toBe(false);
  });

  test("a misspelt option is refused", async () => {
    await expect(open({ labelSelectors: "a=b" })).rejects.toThrow(/no option "labelSelectors"/);
  });

  test("an onError that throws harms nothing", async () => {
    const stderr = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => stderr.mockRestore());
    const onError = vi.fn(() => {
      throw new Error("A broken handler");
    });
    const { set, one } = await withTwo({ onError });
    const { heard, subscription } = hear(set.feed(ConfigMap));
    await subscription.ready();
    const heal = one.fail();
    await expect.poll(() => onError.mock.calls[0]).toEqual([expect.any(Error), expect.any(String)]);
    heal();
    await one.update("a", { color: "blue" });
    await expect.poll(() => heard).toContain(`update ${one.feedKey("a")}`);
  });

  test("/readyz follows the feed", async () => {
    const { set, one } = await withTwo();
    const port = await freePort();
    const stopping = new AbortController();
    const logger = { debug() {}, info() {}, warn() {}, error() {} };
    const controllers = [new Controller({ name: "test", for: set.feed(ConfigMap), reconcile() {} })];
    const options = { controllers, port, host: "127.0.0.1", logger, staleAfterMs: 0, signal: stopping.signal };
    const running = runOperator(options);
    onTestFinished(() => {
      stopping.abort();
      return running;
    });
    const readyz = async () => (await fetch(`http://127.0.0.1:${port}/readyz`)).status;
    await expect.poll(readyz).toBe(200);
    const heal = one.fail();
    await expect.poll(readyz).toBe(503);
    heal();
    await expect.poll(readyz).toBe(200);
  });

  test("after the stop, subscribers have heard nothing of it, and every use fails with CLOSED", async () => {
    const { set, one } = await withTwo();
    const feed = set.feed(ConfigMap);
    const { heard, subscription } = hear(feed);
    await subscription.ready();
    await set.stop();
    expect([heard.length, feed.status.state]).toEqual([2, "stopped"]);
    for (const call of [
      () => set.list(ConfigMap),
      () => set.feed(ConfigMap),
      () => feed.subscribe(() => {}),
      () => one.reader.addIndex(ConfigMap, "color", byColor),
      () => one.reader.get(ConfigMap, `${one.namespace}/a`),
      () => one.reader.list(ConfigMap),
    ]) {
      await expect((async () => call())()).rejects.toMatchObject({ code: "CLOSED" });
    }
  });

  test.for([1, 2])("through random joins, leaves and writes, events add up to the truth (%i)", async (seed) => {
    const random = seededRandom(seed);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const { set, addMember } = await open();
    const members = [await addMember(), await addMember(), await addMember()];
    const [stored, joined, mirror, faults] = [new Map(), new Set(), new Map(), []];
    set.feed(ConfigMap).subscribe(({ type, key, object }) => {
      if ((type === "add") === mirror.has(key)) faults.push(`${type} of ${key} is out of turn`);
      if (type === "delete") mirror.delete(key);
      else mirror.set(key, object.data.step);
    });
    for (let step = 0; step < 60; step++) {
      const [member, name, data] = [pick(members), pick(["a", "b"]), { step: String(step) }];
      const key = member.feedKey(name);
      const dice = random();
      if (dice < 0.3) {
        const isLeaving = joined.delete(member);
        if (!isLeaving) joined.add(member);
        await (isLeaving ? member.leave() : member.join());
      } else if (stored.has(key) && dice < 0.5) {
        await member.remove(name);
        stored.delete(key);
      } else {
        await (stored.has(key) ? member.update(name, data) : member.create(name, data));
        stored.set(key, { member, step: data.step });
      }
    }
    const wanted = [...stored].filter(([, { member }]) => joined.has(member));
    await expect.poll(() => mirror).toEqual(new Map(wanted.map(([key, { step }]) => [key, step])));
    expect(faults).toEqual([]);
  });
});
