import { existsSync, statSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { fileURLToPath } from "node:url";
import { CloudEventsAgent, CloudEventsSource, manifestWorkCodec as codec } from "@kubeloom/cloudevents-store";
import { loadMqttConfig, mqttTransport } from "@kubeloom/cloudevents-store/mqtt";
import { freePort, scratchDirectory, startMosquitto, startProcess } from "@kubeloom/testing";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { Database } from "../src/database.ts";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const EXAMPLE = here("../examples/work.yaml");
let broker, scratch, config, db;

async function file(content) {
  const path = join(scratch.path, `${crypto.randomUUID()}.yaml`);
  await writeFile(path, content);
  return path;
}
const configFor = async (address) =>
  file((await readFile(here("../examples/mqtt.yaml"), "utf8")).replace("127.0.0.1:1883", address));

beforeAll(async () => {
  [broker, scratch] = await Promise.all([startMosquitto(), scratchDirectory()]);
  config = await configFor(broker.address);
});
afterAll(() => Promise.all([broker?.stop(), scratch?.remove()]));
beforeEach(() => void (db = join(scratch.path, `${crypto.randomUUID()}.db`)));

function start(...args) {
  const child = startProcess(process.execPath, [
    "--conditions=@kubeloom/source",
    here("../src/main.ts"),
    "--db",
    db,
    ...args,
  ]);
  onTestFinished(() => child.stop());
  return child;
}

async function run(...args) {
  const child = start(...args);
  return [await child.exited, child.output()];
}

async function serve() {
  const child = start("serve", "--config", config);
  await child.until(() => child.output().includes("Connected"));
  return child;
}

/** An agent that calls each work applied, and each deletion done. */
async function startAgent(cluster) {
  const agent = new CloudEventsAgent({ transport: mqttTransport(await loadMqttConfig(config)), codec, cluster });
  onTestFinished(() => agent.stop());
  void (async () => {
    for await (const { key } of agent.store.watch()) {
      const work = agent.store.get(key);
      if (!work) continue;
      const applied = { type: "Applied", status: "True", observedGeneration: work.metadata.generation };
      await agent.store.patch(key, { metadata: { finalizers: null }, status: { conditions: [applied] } });
    }
  })();
  await agent.flush();
  return agent;
}

test("apply, get and delete work with no server, on several clusters", async () => {
  const agents = [await startAgent("east"), await startAgent("west")];
  const target = ["-f", EXAMPLE, "-c", "east", "-c", "west", "--config", config, "--wait"];
  expect(await run("apply", ...target)).toEqual([0, "east/greeting created\nwest/greeting created\n"]);
  expect(statSync(db).mode & 0o777).toBe(0o600);
  expect((await run("get", "-l", "team=blue"))[1]).toMatch(/^CLUSTER.*\neast +greeting +1 +Delivered +True +-\nwest /);
  const [, printed] = await run("get", "greeting", "-c", "east", "-o", "yaml");
  expect(await run("apply", "-f", await file(printed))).toEqual([0, "east/greeting unchanged\n"]);
  expect(await run("delete", ...target)).toEqual([0, "east/greeting deleting\nwest/greeting deleting\n"]);
  expect(agents.map(({ store }) => store.size)).toEqual([0, 0]);
  expect(await run("get", "greeting")).toEqual([1, 'work-source: There is no work "greeting".\n']);
});

test("serve sends what commands save; works, statuses and pending deletes survive kill -9", async () => {
  const first = await serve();
  const watcher = start("watch", "-c", "west", "-o", "json");
  const [east, west] = [await startAgent("east"), await startAgent("west")];
  expect((await run("apply", "-f", EXAMPLE, "-c", "east", "-c", "west", "--wait"))[0]).toBe(0);
  await watcher.until(() => watcher.output().includes("Applied"));
  await Promise.all([east.stop(), west.stop()]);
  await run("delete", "greeting", "-c", "west");
  await first.stop("SIGKILL");
  expect((await run("get"))[1]).toMatch(/east +greeting +1 +Delivered +True.*\nwest +greeting +1 +Deleting +True/);

  const second = await serve();
  const [restarted] = [await startAgent("east"), await startAgent("west")];
  await expect
    .poll(() => restarted.store.get("east/greeting")?.spec.workload.manifests[0].data)
    .toEqual({ text: "hello" });
  await watcher.until(() => watcher.output().includes("DELETED"));
  const events = watcher
    .output()
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect([events[0].type, new Set(events.map(({ object }) => object.metadata.namespace))]).toEqual([
    "ADDED",
    new Set(["west"]),
  ]);
  expect([await second.stop("SIGTERM"), await watcher.stop("SIGINT")]).toEqual([0, 0]);
});

test("one bad document applies nothing", async () => {
  const good = await readFile(EXAMPLE, "utf8");
  const path = await file(
    `${good}---\n${good.replace("name: greeting", "name: other").replace("workload", "workloads")}`,
  );
  const [code, output] = await run("apply", "-f", path, "-c", "east", "--source-id", "hub");
  expect([code, existsSync(db)]).toEqual([1, false]);
  expect(output).toMatch(new RegExp(`^work-source: ${path}, line 18: spec.workloads is not a known field.*\n$`));
});

test("with the broker down, apply saves and says so; delete waits for orphaning rules to be applied", async () => {
  const [code, output] = await run(
    "apply",
    "-f",
    EXAMPLE,
    "-c",
    "east",
    "--config",
    await configFor(`127.0.0.1:${await freePort()}`),
  );
  expect([code, output]).toEqual([1, expect.stringMatching(/Saved, but not sent.*ECONNREFUSED/)]);
  const orphaning = await file(`${await readFile(EXAMPLE, "utf8")}  deleteOption: {propagationPolicy: Orphan}\n`);
  expect(await run("apply", "-f", orphaning, "-c", "east")).toEqual([0, "east/greeting updated\n"]);
  expect(await run("delete", "greeting", "-c", "east")).toEqual([
    1,
    expect.stringContaining("has not applied its orphaning rules"),
  ]);
  expect(await run("delete", "greeting", "-c", "east", "--force")).toEqual([0, "east/greeting forgotten\n"]);
});

test.each([
  [["frobnicate"], "is not a command"],
  [["serve"], "serve needs --config"],
  [[], "Give one of serve"],
  [["get", "--force"], "unknown option '--force'"],
  [["get", "--cluster"], "--cluster <name>' argument missing"],
  [["get", "--selector="], "--selector must not be empty"],
  [["apply", "-f", "--wait"], "--filename needs a value"],
  [["apply", "-f", "a.yaml", "b.yaml"], "Each file needs its own -f"],
  [["apply", "-f", "a.yaml", "--timeout", "soon"], "--timeout must be a whole number"],
  [["watch", "-o", "yaml"], "--output must be table or json,"],
  [["get"], "There is no database"],
])("%j fails with one line", async (args, message) => {
  expect(await run(...args)).toEqual([1, expect.stringMatching(new RegExp(`^work-source: .*${message}.*\n$`))]);
});

test.each([
  [["--help"], /^Usage: work-source .*serve.*watch/s],
  [["delete", "-h"], /^Usage: work-source delete .*--force.*--db/s],
])("%j prints help", async (args, help) => {
  expect(await run(...args)).toEqual([0, expect.stringMatching(help)]);
});

test("a database of another source, schema version or program is refused and left alone", async () => {
  const open = (path, sourceId = "hub") => new Database(path, { sourceId, create: true, durable: false }).close();
  open(db);
  expect(() => open(db, "other")).toThrow('belongs to the source "hub"');
  const raw = new DatabaseSync(db);
  raw.exec("PRAGMA user_version = 2");
  expect(() => open(db)).toThrow("schema version 2");
  raw.exec("PRAGMA application_id = 1");
  expect(() => open(db)).toThrow("not made by work-source");
  raw.close();
  const text = await file("some notes\n".repeat(100));
  expect(() => open(text)).toThrow("not a database");
  expect(await readFile(text, "utf8")).toBe("some notes\n".repeat(100));
});

test("two writers on one database lose none of each other's changes", () => {
  const [a, b] = [0, 1].map(() => {
    const database = new Database(db, { sourceId: "hub", create: true, durable: false });
    onTestFinished(() => database.close());
    return new CloudEventsSource({ id: "hub", codec, journal: database.journal() });
  });
  const work = (name) => ({
    metadata: { name: "w", namespace: "east" },
    spec: { workload: { manifests: [{ apiVersion: "v1", kind: "Secret", metadata: { name } }] } },
  });
  expect([a, b, a].map((source, at) => source.apply([work(`s${at}`)])[0].object.metadata.generation)).toEqual([
    1, 2, 3,
  ]);
  b.delete(["east/w"]);
  expect(() => a.apply([work("late")])).toThrow("being deleted");
});
