import { fileURLToPath } from "node:url";
import { Client, loadConfig } from "@kubeloom/client";
import { findCondition } from "@kubeloom/controller";
import { MultiCluster } from "@kubeloom/multicluster";
import { startKcp, startProcess } from "@kubeloom/testing";
import { WorkspaceProvider } from "@kubeloom/wildcard-cache";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CONFIG_MAP, EXPORT_NAME, NOTE, NOTE_CRD } from "../src/api.ts";
import { noteControllers } from "../src/controllers.ts";

const MAIN = fileURLToPath(new URL("../src/main.ts", import.meta.url));

function start(...args) {
  const app = startProcess(process.execPath, ["--conditions=@kubeloom/source", "--no-warnings", MAIN, ...args]);
  onTestFinished(() => void app.stop());
  return app;
}

function logged(app) {
  return app
    .output()
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

function connectTo(config) {
  const client = new Client(config);
  onTestFinished(() => client.close());
  const notes = client.resource(NOTE);
  return {
    notes,
    configMaps: client.resource(CONFIG_MAP),
    write: (name, topic, text = name) =>
      notes.create({ metadata: { namespace: "default", name }, spec: { topic, text } }),
    status: async (name) => (await notes.get(`default/${name}`)).status,
  };
}

describe("on two shards", () => {
  let kcp;
  beforeAll(async () => {
    kcp = await startKcp({ shards: 2, exportName: EXPORT_NAME, crds: [NOTE_CRD], claims: ["configmaps"] });
  });
  afterAll(() => kcp?.stop());

  async function workspace(shard) {
    const name = await kcp.createCluster({ shard });
    await kcp.bind(name);
    onTestFinished(() => kcp.unbind(name));
    const config = { server: kcp.clusterUrl(name), ca: kcp.ca, token: kcp.token };
    return { name, config, ...connectTo(config) };
  }

  const providers = {
    WorkspaceProvider: async () =>
      new WorkspaceProvider(await loadConfig({ kubeconfig: kcp.kubeconfig }), { endpointSlice: EXPORT_NAME }),
    MultiCluster: async (workspaces) => {
      const clusters = new MultiCluster();
      for (const { name, config } of workspaces) clusters.set(name, { config });
      return clusters;
    },
  };

  test.each(Object.keys(providers))("the same controllers run on %s", async (name) => {
    const [a, b, c] = await Promise.all([0, 0, 1].map(workspace));
    await Promise.all([a.write("x", "red", "of a"), b.write("x", "red", "of b"), c.write("x", "red", "of c")]);
    await using provider = await providers[name]([a, b, c]);
    const errors = [];
    const logger = { debug() {}, info() {}, error: (fields) => errors.push(fields) };
    const controllers = noteControllers(provider, { concurrency: 4, logger });
    for (const controller of controllers) controller.logger = logger;
    const runs = controllers.map((controller) => controller.run());

    for (const [each, text] of [
      [a, "of a"],
      [b, "of b"],
      [c, "of c"],
    ]) {
      await expect.poll(() => each.status("x")).toMatchObject({ configMap: "note-x", related: [], relatedCount: 0 });
      const { uid } = (await each.notes.get("default/x")).metadata;
      expect(await each.configMaps.get("default/note-x")).toMatchObject({
        metadata: { ownerReferences: [{ kind: "Note", name: "x", uid, controller: true }] },
        data: { topic: "red", text },
      });
    }

    await a.write("y", "red");
    await expect.poll(() => a.status("x")).toMatchObject({ related: ["default/y"] });
    await a.notes.patch("default/y", { spec: { topic: "blue" } });
    await expect.poll(() => a.status("x")).toMatchObject({ related: [] });
    await expect.poll(async () => (await a.configMaps.find("default/note-y"))?.data.topic).toBe("blue");
    expect(await b.status("x")).toMatchObject({ related: [] });

    await c.configMaps.delete("default/note-x");
    await expect.poll(async () => (await c.configMaps.find("default/note-x"))?.data.text).toBe("of c");
    await Promise.all([...controllers.map((controller) => controller.stop()), ...runs]);
    expect(errors).toEqual([]);
  });

  test("the command follows a kubeconfig, leaves others' ConfigMaps alone, and ends at SIGTERM", async () => {
    const a = await workspace(1);
    const unbound = connectTo({ ...a.config, server: kcp.clusterUrl(await kcp.createCluster()) });
    await unbound.write("x", "red");
    await a.configMaps.create({ metadata: { namespace: "default", name: "note-x" }, data: { mine: "yes" } });
    await a.write("x", "red");
    const long = "n".repeat(250);
    await a.write(long, "other");
    const app = start("--kubeconfig", kcp.kubeconfig, "--leader-elect");

    const reason = async (name) => findCondition((await a.status(name))?.conditions, "Ready")?.reason;
    await expect.poll(() => reason("x"), { timeout: 40_000 }).toBe("NameTaken");
    await expect.poll(() => reason(long)).toBe("NameTooLong");
    expect((await a.configMaps.get("default/note-x")).data).toEqual({ mine: "yes" });
    await a.configMaps.delete("default/note-x");
    await expect.poll(() => reason("x")).toBe("Published");
    expect(await unbound.status("x")).toBeUndefined();

    expect(await app.stop("SIGTERM")).toBe(0);
    expect(logged(app)).toContainEqual(expect.objectContaining({ msg: "Engaged", workspace: a.name }));
    expect(app.output()).not.toContain(kcp.token);
  });

  test("bad input ends the command with one line", async () => {
    const cases = [
      [["--kubeconfig", kcp.kubeconfig, "--endpoint-slice", "typo"], /apiexportendpointslices.*"typo" not found/],
      [["--kubeconfig", `${kcp.kubeconfig}.missing`], /There is no kubeconfig at/],
      [["--concurrency", "0"], /--concurrency must be a whole number/],
      [["--stand-in", "--context", "x"], /takes no --context/],
    ];
    const apps = cases.map(([args]) => start(...args));
    for (const [at, app] of apps.entries()) {
      expect(await app.exited).toBe(1);
      expect(app.output()).toMatch(/^workspace-controller: .*\n$/);
      expect(app.output()).toMatch(cases[at][1]);
    }
  });
});

test("--print-manifests gives an export of the schema that the stand-in serves", async () => {
  const app = start("--print-manifests");
  expect(await app.exited).toBe(0);
  const [schema, apiExport] = JSON.parse(app.output()).items;
  expect(schema.spec.versions[0].schema).toEqual(NOTE_CRD.spec.versions[0].schema.openAPIV3Schema);
  expect(apiExport).toMatchObject({
    metadata: { name: EXPORT_NAME },
    spec: { latestResourceSchemas: [schema.metadata.name] },
  });
});

test("--stand-in reconciles its sample notes with nothing else set up", { timeout: 120_000 }, async () => {
  const app = start("--stand-in");
  await app.until(() => app.output().includes("Reconciled"));
  const workspaces = logged(app).filter(({ server }) => server);
  expect(workspaces).toHaveLength(3);
  for (const { kubeconfig, server } of workspaces) {
    const { status } = connectTo({ ...(await loadConfig({ kubeconfig })), server });
    await expect.poll(() => status("freeze")).toMatchObject({ related: ["default/rollout"] });
  }
  expect(await app.stop("SIGINT")).toBe(0);
});
