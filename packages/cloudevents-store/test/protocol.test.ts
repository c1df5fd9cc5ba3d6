import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Informer } from "@kubeloom/informer";
import { seededRandom } from "@kubeloom/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { InProcessTransport, jsonCodec, manifestWorkCodec as codec } from "../src/index.ts";
import { resourceId } from "../src/internal.ts";
import { nextSequenceId } from "../src/protocol/ids.ts";
import {
  FINALIZER,
  finishDeletion,
  manifests,
  memoryJournal,
  messageIn,
  setStatus,
  settle,
  startAgent,
  startSource,
  statusWith,
  TYPE,
  valueOf,
  work,
} from "./support.ts";

const idOf = (name, cluster = "cluster1") => resourceId("source1", codec.resource, cluster, name);
const kindOf = ({ attributes }) => attributes.type.slice(TYPE.length + 1);

/** The other end, played by hand. `send` resolves with what came back. */
async function peer(transport, role, id = role === "agent" ? "cluster1-agent" : "source1") {
  const heard = [];
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  const connection = await transport.connect(
    { role, id, cluster: "cluster1" },
    { event: (event) => heard.push(event) },
    stopping.signal,
  );
  const take = async () => {
    await settle();
    return heard.splice(0);
  };
  await take();
  const send = async (type, attributes = {}, data) => {
    await take();
    const head = { specversion: "1.0", id: randomUUID(), source: id, type: `${TYPE}.${type}`, clustername: "cluster1" };
    await connection.send({
      attributes: { ...head, ...attributes },
      data: typeof data === "object" ? JSON.stringify(data) : data,
    });
    return take();
  };
  const about = (name, version) => ({ resourceid: idOf(name), resourceversion: String(version) });
  return {
    take,
    send,
    spec: (name, version, more = {}) =>
      send(
        "spec.create_request",
        { ...about(name, version), metadata: JSON.stringify({ name }), ...more },
        { manifests: manifests(String(version)) },
      ),
    remove: (name, version, more = {}) =>
      send("spec.delete_request", { ...about(name, version), deletiontimestamp: new Date().toISOString(), ...more }),
    status: (name, version, status, more = {}) =>
      send(
        "status.update_request",
        { ...about(name, version), originalsource: "source1", sequenceid: nextSequenceId(), ...more },
        status,
      ),
    list: (versions) =>
      send(
        "spec.resync_request",
        {},
        {
          resourceVersions: Object.entries(versions).map(([name, resourceVersion]) => ({
            resourceID: idOf(name),
            resourceVersion,
          })),
        },
      ),
  };
}

/** A transport whose outgoing events pass through `meddle`. */
const meddling = (transport, meddle) => ({
  description: "a faulty broker",
  broadcasts: true,
  async connect(...args) {
    const connection = await transport.connect(...args);
    return { ...connection, send: async (event) => meddle(event, () => connection.send(event).catch(() => {})) };
  },
});

describe("an agent", () => {
  async function setUp() {
    const transport = new InProcessTransport();
    const agent = startAgent(transport);
    return { transport, agent, source: await peer(transport, "source") };
  }

  test("drops and reports each kind of bad event, and goes on", async () => {
    const { agent, source } = await setUp();
    const head = { resourceid: "x", resourceversion: "1" };
    const bundle = (data) => () => source.send("spec.create_request", head, data);
    const cases = [
      ...[
        { specversion: "0.3" },
        { id: "" },
        { type: "nonsense" },
        { time: "today" },
        { resourceid: "" },
        { resourceversion: "1.5" },
        { resourceversion: "2147483648" },
        { metadata: "{" },
        { metadata: '{"labels":{"a":1}}' },
        { metadata: '{"name":"a/b"}' },
        { deletiontimestamp: "soon" },
      ].map((more) => ["malformed", () => source.spec("a", 1, more)]),
      ...[
        undefined,
        '{"manifests": hunter2',
        "[]",
        { manifests: [] },
        { manifests: [{ kind: "Secret", metadata: {} }] },
        { manifests: [{ kind: "Job", metadata: { name: "a", generateName: "a" } }] },
        { manifests: manifests(), manifestConfigs: {} },
        `{"manifests":[{"kind":"A","metadata":{"name":"a"},"deep":${"[".repeat(1e5)}${"]".repeat(1e5)}}]}`,
      ].map((data) => ["malformed", bundle(data)]),
      ["oversized", bundle({ manifests: manifests("x".repeat(500 * 1024)) })],
      ["misaddressed", () => source.spec("a", 1, { type: "other.v1.things.spec.create_request" })],
      ["misaddressed", () => source.send("status.update_request", head, {})],
      ["misaddressed", () => source.send("spec.resync_request", {}, {})],
    ];
    for (const [, send] of cases) await send();
    expect(JSON.stringify(agent.drops)).not.toContain("hunter2");
    expect(agent.reasons()).toEqual(cases.map(([reason]) => reason));
    expect(agent.store.size).toBe(0);
    for (const version of [2, 2, 1]) await source.spec("a", version);
    expect([agent.reasons(), valueOf(agent.store.get("cluster1/a"))]).toEqual([["duplicate", "stale"], "2"]);
  });

  test("goes by deletiontimestamp, and not by the action", async () => {
    const { agent, source } = await setUp();
    await source.spec("a", 5, { type: `${TYPE}.spec.delete_request` });
    expect(agent.store.get("cluster1/a").metadata.deletionTimestamp).toBeUndefined();
    await source.remove("a", 3, { type: `${TYPE}.spec.update_request` });
    expect(agent.store.get("cluster1/a").metadata).toMatchObject({
      generation: 3,
      deletionTimestamp: expect.any(String),
    });
  });

  test("resolves a delete with no metadata by its id, and confirms it only after cleanup", async () => {
    const { agent, source } = await setUp();
    await source.spec("a", 1);
    expect(await source.remove("a", 1)).toEqual([]);
    expect(agent.store.list()).toMatchObject([{ metadata: { name: "a", finalizers: [FINALIZER] }, spec: {} }]);
    await finishDeletion(agent, "a");
    const [confirmation] = await source.take();
    expect(JSON.parse(confirmation.data).conditions).toMatchObject([{ type: "Deleted", status: "True" }]);
    expect(agent.store.size).toBe(0);
  });

  test("has a work that it never saw cleaned up before it confirms the delete", async () => {
    const { agent, source } = await setUp();
    expect(await source.remove("a", 1, { metadata: '{"name":"a"}' })).toEqual([]);
    await finishDeletion(agent, "a");
    expect((await source.take()).map(({ attributes }) => attributes.resourceid)).toEqual([idOf("a")]);
  });

  test("asks again for a work that it had to refuse, once its name is free", async () => {
    const { agent, source } = await setUp();
    await source.spec("a", 1);
    await source.remove("a", 1);
    await source.spec("a", 1, { resourceid: "successor" });
    expect(agent.reasons()).toEqual(["conflict"]);
    await finishDeletion(agent, "a");
    expect((await source.take()).map(kindOf)).toContain("spec.resync_request");
  });

  test("keeps sources apart", async () => {
    const { transport, agent, source } = await setUp();
    const other = await peer(transport, "source", "source2");
    await source.spec("a", 1);
    await other.spec("b", 1);
    for (const name of ["a", "b"]) setStatus(agent, name, "ok");
    const answers = await other.send("status.resync_request", { clustername: "" }, { statusHashes: [] });
    expect(answers.map(({ attributes }) => attributes.resourceid)).toEqual([idOf("b")]);
    agent.resync();
    expect((await other.take()).map(({ data }) => JSON.parse(data).resourceVersions)).toEqual([
      [{ resourceID: idOf("b"), resourceVersion: 1 }],
    ]);
    await other.remove("a", 1);
    expect([agent.reasons(), agent.store.get("cluster1/a").metadata.deletionTimestamp]).toEqual([
      ["misaddressed"],
      undefined,
    ]);
  });

  test("takes silence for nothing: not ready without a broker, stale when cut off, and no proof of absence", async () => {
    const broker = new InProcessTransport();
    let up = false;
    const agent = startAgent({
      description: "a broker",
      connect: (...args) => (up ? broker.connect(...args) : Promise.reject(new Error("down"))),
    });
    const informer = new Informer(agent.store, { onError() {} });
    await expect.poll(() => informer.status).toMatchObject({ state: "syncing", error: { message: "down" } });
    expect(() => informer.list()).toThrow("has not synced");
    up = true;
    await informer.ready();
    expect(agent.store.presence(idOf("a"))).toBe("unknown");
    await (await peer(broker, "source")).spec("a", 1);
    up = false;
    broker.disconnect();
    await expect.poll(() => informer.status.state).toBe("stale");
    up = true;
    await expect.poll(() => informer.status.state).toBe("live");
    expect(informer.size).toBe(1);
    await agent.stop();
    expect([informer.status.state, agent.status.state]).toEqual(["stopped", "stopped"]);
  });
});

describe("a source", () => {
  async function setUp(options = {}) {
    const transport = new InProcessTransport();
    const source = startSource(transport, options);
    return { transport, source, agent: await peer(transport, "agent") };
  }
  const DELETED = statusWith("", "Deleted");

  test("reads its own writes, raises the version only for a change, and applies all or nothing", async () => {
    const { source } = await setUp();
    const apply = (...works) =>
      source.apply(works).map(({ result, object }) => `${result} ${object.metadata.generation}`);
    expect([apply(work("a")), apply(work("a")), apply(work("a", "2"))].flat()).toEqual([
      "created 1",
      "unchanged 1",
      "updated 2",
    ]);
    expect(() => apply(work("a", "3"), work("b.c"))).toThrow("metadata.name must be");
    source.apply([work("b-c", "1", "x")]);
    expect(() => apply(work("a", "3"), work("c", "1", "x-b"))).toThrow("the same id");
    expect(() => source.delete(["cluster1/a", "cluster1/nothing"])).toThrow("no such");
    expect(apply(source.store.get("cluster1/a"))).toEqual(["unchanged 2"]);
  });

  test("orders statuses by sequence id, also past an equal status", async () => {
    const { source, agent } = await setUp();
    source.apply([work("a")]);
    const [first, second, third] = [nextSequenceId(), nextSequenceId(), nextSequenceId()];
    for (const [message, sequenceid] of [
      ["same", first],
      ["same", third],
      ["old", second],
      ["same", third],
    ])
      await agent.status("a", 1, statusWith(message), { sequenceid });
    expect([source.reasons(), messageIn(source.store.get("cluster1/a"))]).toEqual([["stale", "duplicate"], "same"]);
  });

  test("recovers from a status that was sent by a clock far in the future", async () => {
    const { source, agent } = await setUp();
    source.apply([work("a")]);
    const nextYear = String(BigInt(nextSequenceId()) + ((365n * 86_400_000n) << 22n));
    await agent.status("a", 1, statusWith("wrong clock"), { sequenceid: nextYear });
    await agent.status("a", 1, statusWith("right clock"));
    expect(messageIn(source.store.get("cluster1/a"))).toBe("right clock");
  });

  test("drops statuses that are malformed, too new, unknown or from elsewhere", async () => {
    const { source, agent } = await setUp();
    source.apply([work("a")]);
    await agent.status("a", 1, statusWith("good"));
    const otherNode = String(BigInt(nextSequenceId()) + (1n << 12n));
    for (const more of [
      { sequenceid: "" },
      { sequenceid: "x" },
      { sequenceid: otherNode },
      { clustername: "cluster2" },
      { resourceversion: "2" },
      { resourceid: "who" },
    ])
      await agent.status("a", 1, statusWith("bad"), more);
    await agent.status("a", 1, { conditions: [{ message: 1 }] });
    expect(source.reasons()).toEqual([
      "malformed",
      "malformed",
      "malformed",
      "misaddressed",
      "conflict",
      "unknown",
      "malformed",
    ]);
    expect(messageIn(source.store.get("cluster1/a"))).toBe("good");
  });

  test("obeys Deleted only if it asked for it, and it is not old", async () => {
    const { source, agent } = await setUp();
    source.apply([work("a")]);
    const old = nextSequenceId();
    await agent.status("a", 1, statusWith("ok"));
    expect((await agent.status("a", 1, DELETED)).map(({ data }) => JSON.parse(data))).toEqual([
      { manifests: manifests() },
    ]);
    source.delete(["cluster1/a"]);
    await agent.status("a", 1, DELETED, { sequenceid: old });
    expect([source.reasons(), source.store.size]).toEqual([["conflict", "stale"], 1]);
    await agent.status("a", 1, DELETED);
    expect(source.store.size).toBe(0);
    expect(source.apply([work("a")])[0].object.metadata.generation).toBe(2);
  });

  test("answers a resync with what differs, and with nothing if nothing does", async () => {
    const { source, agent } = await setUp();
    source.apply([work("same"), work("newer"), work("missing"), work("going"), work("elsewhere", "1", "cluster2")]);
    expect(await agent.list({ same: 1, newer: 1, missing: 1, going: 1 })).toEqual([]);
    source.apply([work("newer", "2")]);
    source.delete(["cluster1/going"]);
    const answers = await agent.list({ same: 1, newer: 1, going: 1 });
    expect(
      answers
        .map(({ attributes }) => [JSON.parse(attributes.metadata).name, "deletiontimestamp" in attributes])
        .sort(([a], [b]) => a.localeCompare(b)),
    ).toEqual([
      ["going", true],
      ["missing", false],
      ["newer", false],
    ]);
  });

  test("cleans a cluster that has no works left, by name, after a restart", async () => {
    const journal = memoryJournal();
    const { transport, source, agent } = await setUp({ journal: journal() });
    source.apply([work("a"), work("b")]);
    source.delete(["cluster1/a"]);
    source.delete(["cluster1/b"], { force: true });
    await source.stop();
    startSource(transport, { journal: journal() });
    const answers = await agent.list({ a: 1, b: 1 });
    expect(
      answers.map(({ attributes }) => [JSON.parse(attributes.metadata).name, "deletiontimestamp" in attributes]),
    ).toEqual([
      ["a", true],
      ["b", true],
    ]);
  });

  test("that has lost its state deletes nothing, and overtakes the agent's versions", async () => {
    const { source, agent } = await setUp();
    source.apply([work("a")]);
    const answers = await agent.list({ a: 5, lost: 1 });
    expect(answers.map(({ attributes }) => [attributes.resourceid, attributes.resourceversion])).toEqual([
      [idOf("a"), "6"],
    ]);
    expect(source.reasons()).toEqual(["unknown"]);
  });

  test("with prune, learns the name of an unknown work and then deletes it", async () => {
    const { agent } = await setUp({ prune: true });
    const [question] = await agent.list({ lost: 1 });
    expect(JSON.parse(question.data)).toEqual({ statusHashes: [{ resourceID: idOf("lost"), statusHash: "" }] });
    const [{ attributes }] = await agent.status("lost", 1, statusWith("ok"), { metadata: '{"name":"lost"}' });
    expect([JSON.parse(attributes.metadata).name, "deletiontimestamp" in attributes]).toEqual(["lost", true]);
  });

  test("shows and sends nothing that it could not save", async () => {
    const journal = memoryJournal()();
    const { source, agent } = await setUp({ journal });
    source.apply([work("a")]);
    await agent.take();
    journal.write = () => {
      throw new Error("disk full");
    };
    expect(() => source.apply([work("b")])).toThrow("disk full");
    expect(await agent.take()).toEqual([]);
    await agent.status("a", 1, statusWith("ok"));
    expect([source.store.size, source.store.get("cluster1/a").status, source.errors.length, source.drops]).toEqual([
      1,
      undefined,
      1,
      [],
    ]);
  });

  test("with many clusters, asks each about its own works only", async () => {
    const { source, agent } = await setUp();
    source.apply(Array.from({ length: 200 }, (_, at) => work("a", "1", `cluster${at}`)));
    await source.flush();
    await agent.take();
    source.resync();
    await source.flush();
    expect((await agent.take()).map(({ data }) => JSON.parse(data).statusHashes.length)).toEqual([1]);
  });
});

describe("both ends", () => {
  test("tell onError who failed, and connect again even if it throws", async () => {
    const stderr = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => stderr.mockRestore());
    const transport = new InProcessTransport();
    const heard = [];
    const onError = (error, description) => {
      heard.push(`${description}: ${error.code}`);
      throw new Error("oops");
    };
    const ends = [startAgent(transport, { onError }), startSource(transport, { onError })];
    await Promise.all(ends.map((end) => end.flush()));
    transport.disconnect();
    await settle();
    await Promise.all(ends.map((end) => end.flush()));
    expect(heard).toEqual(["agent cluster1-agent: CONNECTION_FAILED", "source source1: CONNECTION_FAILED"]);
  });

  test("refuse to be used once they have stopped", async () => {
    const transport = new InProcessTransport();
    const [agent, source] = [startAgent(transport), startSource(transport)];
    await Promise.all([agent.stop(), source.stop()]);
    const uses = [
      () => agent.flush(),
      () => agent.resync(),
      () => agent.store.add(work("a")),
      () => agent.store.update(work("a")),
      () => agent.store.patch("cluster1/a", {}),
      () => agent.store.delete("cluster1/a"),
      () => agent.store.receive("Added", work("a")),
      () => source.flush(),
      () => source.resync(),
      () => source.refresh(),
      () => source.apply([work("a")]),
      () => source.delete(["cluster1/a"]),
    ];
    for (const use of uses) await expect(async () => use(), String(use)).rejects.toMatchObject({ code: "CLOSED" });
  });

  test("carry a type of your own through its whole life", async () => {
    const own = jsonCodec({
      dataType: "com.example.v1.lamps",
      apiVersion: "example.com/v1",
      kind: "Lamp",
      resource: "lamps.example.com",
    });
    const transport = new InProcessTransport();
    const [source, agent] = [startSource(transport, { codec: own }), startAgent(transport, { codec: own })];
    source.apply([{ metadata: { name: "hall", namespace: "cluster1" }, spec: { on: true } }]);
    await expect.poll(() => agent.store.get("cluster1/hall")).toMatchObject({ kind: "Lamp", spec: { on: true } });
    await agent.store.patch("cluster1/hall", { status: { watts: 9 } });
    await expect.poll(() => source.store.get("cluster1/hall").status).toEqual({ watts: 9 });
    source.delete(["cluster1/hall"]);
    await expect.poll(() => source.store.size + agent.store.size).toBe(0);
  });

  test("ask again after a flood, part of which the broker may have dropped", async () => {
    const transport = new InProcessTransport();
    const agent = startAgent(transport, { resyncMs: 3_600_000 });
    const source = await peer(transport, "source");
    let sent = 0;
    const lossy = meddling(transport, (event, pass) =>
      kindOf(event) === "spec.create_request" && ++sent > 600 ? undefined : pass(),
    );
    startSource(lossy).apply(Array.from({ length: 700 }, (_, at) => work(`w${at}`)));
    await expect.poll(() => agent.store.size).toBe(700);
    expect((await source.take()).map(({ data }) => JSON.parse(data).resourceVersions.length)).toContain(600);
  });

  test.each([1, 2, 3, 4, 5])(
    "agree after messages are lost, repeated and reordered and both restart (seed %i)",
    async (seed) => {
      const random = seededRandom(seed);
      const broker = new InProcessTransport();
      let calm = false;
      const transport = meddling(broker, (_, pass) => {
        if (calm) return pass();
        for (let copies = Math.floor(random() * 3); copies > 0; copies--) setTimeout(() => pass(), random() * 20);
      });
      /** What the agent's controller has put on the cluster. It outlives the agent. */
      const [spoke, wanted, journal] = [new Map(), new Map(), memoryJournal()];
      const newAgent = () => {
        const agent = startAgent(transport, { resyncMs: 50 });
        new Informer(agent.store, { onError() {} }).subscribe(({ key }) => {
          const object = agent.store.get(key);
          if (object?.metadata.deletionTimestamp) {
            spoke.delete(key);
            void finishDeletion(agent, object.metadata.name);
          } else if (object) {
            spoke.set(key, valueOf(object));
            setStatus(agent, object.metadata.name, valueOf(object));
          }
        });
        return agent;
      };
      const newSource = () => startSource(transport, { resyncMs: 50, journal: journal() });
      let [agent, source] = [newAgent(), newSource()];
      for (let step = 0; step < 200; step++) {
        const [roll, name] = [random(), `w${Math.floor(random() * 8)}`];
        const key = `cluster1/${name}`;
        if (roll < 0.03) agent = await agent.stop().then(newAgent);
        else if (roll < 0.06) source = await source.stop().then(newSource);
        else if (roll < 0.07) broker.disconnect();
        else if (roll < 0.3 && wanted.delete(key)) source.delete([key]);
        else if (wanted.has(key) || !source.store.get(key))
          wanted.set(key, valueOf(source.apply([work(name, String(step))])[0].object));
        await sleep(random() * 4);
      }
      calm = true;
      const view = (store, read) =>
        new Map(store.list().map((object) => [`cluster1/${object.metadata.name}`, read(object)]));
      await expect
        .poll(() => [spoke, view(agent.store, valueOf), view(source.store, messageIn)])
        .toEqual([wanted, wanted, wanted]);
    },
  );
});
