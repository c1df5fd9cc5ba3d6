import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { loadConfig } from "@kubeloom/client";
import { WORK_FINALIZER } from "@kubeloom/manifest-work";
import { freePort, startProcess, writeKubeconfig } from "@kubeloom/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { RECORD_FINALIZER } from "../src/api.ts";
import { agentClient } from "../src/client.ts";
import { createKubeDriver } from "../src/drivers/kube.ts";
import { parseCommand } from "../src/flags.ts";
import { CRDS } from "../src/index.ts";
import { conditionOf, useCluster, world } from "./world.ts";

const shared = useCluster();
const MAIN = fileURLToPath(new URL("../src/main.ts", import.meta.url));

function spawn(...args) {
  const child = startProcess(process.execPath, ["--conditions=@kubeloom/source", MAIN, ...args]);
  onTestFinished(() => child.stop());
  return child;
}

/**
 * Runs an agent whose links to hub and spoke die for good after `allowed` writes, which is all that the servers see of
 * a killed process. Resolves to whether it got that far before `finished`.
 */
async function runUntilKilled(w, allowed, finished) {
  let sent = 0;
  let killed = false;
  const cut = (exchange) => {
    killed ||= exchange.method !== "GET" && sent++ >= allowed;
    if (killed) exchange.fail(500);
    else exchange.forward();
  };
  for (const proxy of [w.hub, w.spoke]) proxy.intercept(() => true, cut);
  const agent = await w.start();
  await expect.poll(async () => killed || (await finished()), { interval: 5 }).toBe(true);
  await agent.stop();
  for (const proxy of [w.hub, w.spoke]) proxy.heal();
  return killed;
}

describe("killed after any write", () => {
  const isApplied = async (w, name) => conditionOf((await w.work(name)).status, "Applied")?.status === "True";
  const more = (w) => ({
    manifestConfigs: [
      w.config("ssa", { updateStrategy: { type: "ServerSideApply" } }),
      w.config("theirs", { updateStrategy: { type: "ReadOnly" } }),
    ],
  });
  const manifests = (w) => ["plain", "ssa", "theirs"].map((name) => w.configMap(name));

  test("while applying, it leaks nothing, even if the manifests leave the work meanwhile", async () => {
    const w = await world(shared);
    await w.configMaps.create(w.configMap("theirs"));
    let point = 0;
    for (let killed = true; killed; point++) {
      await w.put("a", manifests(w), more(w));
      killed = await runUntilKilled(w, point, () => isApplied(w, "a"));
      await w.put("a", [w.configMap("later")]);
      const agent = await w.start();
      await w.settled("a");
      expect([point, await w.names(), await w.listed("a")]).toEqual([point, ["later", "theirs"], ["later"]]);
      expect((await w.record("a")).metadata.annotations).toBeUndefined();
      await w.remove("a");
      await agent.stop();
    }
    expect(point).toBeGreaterThan(8);
  });

  test("while deleting, it finishes the deletion and spares what is not its own", async () => {
    const w = await world(shared);
    await w.configMaps.create(w.configMap("theirs"));
    let point = 0;
    for (let killed = true; killed; point++) {
      const first = await w.start();
      await w.apply("a", manifests(w), more(w));
      await first.stop();
      await w.works.delete(`${w.namespace}/a`);
      killed = await runUntilKilled(w, point, async () => !(await w.work("a")));
      const second = await w.start();
      await expect.poll(() => w.work("a")).toBeUndefined();
      expect([point, await w.names(), await w.record("a")]).toEqual([point, ["theirs"], undefined]);
      await second.stop();
    }
    expect(point).toBeGreaterThan(7);
  });
});

test("a work stays until its objects are gone, and an object made by someone else under the same name is spared", async () => {
  const w = await world(shared);
  await w.start();
  const finalizers = ["example.com/hold"];
  await w.apply("a", [
    w.configMap("held", {}, { finalizers }),
    w.configMap("pruned", {}, { finalizers }),
    w.configMap("swapped"),
  ]);
  await w.apply("a", [w.configMap("held"), w.configMap("swapped")]);
  expect(await w.listed("a")).toEqual(["held", "pruned", "swapped"]);
  await w.configMaps.patch(`${w.namespace}/pruned`, { metadata: { finalizers: null } });
  await expect.poll(() => w.listed("a")).toEqual(["held", "swapped"]);

  const { ownerReferences } = (await w.live("swapped")).metadata;
  await w.configMaps.delete(`${w.namespace}/swapped`);
  await w.configMaps.create(w.configMap("swapped", {}, { ownerReferences }));
  await w.works.delete(`${w.namespace}/a`);
  await expect.poll(() => w.listed("a")).toEqual(["held"]);
  expect(conditionOf((await w.work("a")).status, "Deleting").status).toBe("True");
  await w.configMaps.patch(`${w.namespace}/held`, { metadata: { finalizers: null } });
  await expect.poll(() => w.work("a")).toBeUndefined();
  expect(await w.names()).toEqual(["swapped"]);
});

test("an object that many works share goes with the last of them, also when they are deleted at once", async () => {
  const w = await world(shared);
  await w.start();
  const names = ["a", "b", "c", "d", "e"];
  await Promise.all(names.map((name) => w.apply(name, [w.configMap("shared")])));
  expect((await w.live("shared")).metadata.ownerReferences).toHaveLength(5);
  await Promise.all(names.map((name) => w.remove(name)));
  expect(await w.names()).toEqual([]);
});

test("orphaning holds though no apply has taken the owner off, for a deleted work and for a removed manifest", async () => {
  const w = await world(shared);
  const first = await w.start();
  await w.apply("deleted", [w.configMap("all")]);
  await w.apply("pruned", [w.configMap("chosen"), w.configMap("dropped")]);
  await first.stop();
  await w.put("deleted", [w.configMap("all")], { deleteOption: { propagationPolicy: "Orphan" } });
  await w.works.delete(`${w.namespace}/deleted`);
  const selectivelyOrphans = { orphaningRules: [{ resource: "configmaps", namespace: w.namespace, name: "chosen" }] };
  await w.put("pruned", [w.configMap("new")], {
    deleteOption: { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans },
  });

  await w.start();
  await w.settled("pruned");
  await expect.poll(() => w.work("deleted")).toBeUndefined();
  expect([await w.names(), await w.listed("pruned")]).toEqual([["all", "chosen", "new"], ["new"]]);
  for (const name of ["all", "chosen"]) expect((await w.live(name)).metadata.ownerReferences).toBeUndefined();
});

test("a status that the hub refuses does not hold up a deletion", async () => {
  const w = await world(shared);
  await w.start();
  await w.apply("a", [w.configMap("c")]);
  w.hub.intercept(
    ({ path }) => path.endsWith("/status"),
    (exchange) => exchange.fail(422),
  );
  await w.remove("a");
  expect(await w.names()).toEqual([]);
});

test("a record that is deleted under a live work is made again, with its objects", async () => {
  const w = await world(shared);
  await w.start();
  await w.apply("a", [w.configMap("c")]);
  const { uid } = (await w.record("a")).metadata;
  await w.records.delete(w.recordName("a"));
  const owners = async () => (await w.live("c"))?.metadata.ownerReferences.map((each) => each.uid === uid);
  await expect.poll(owners).toEqual([false]);
});

test("it takes over what upstream's agent made, and writes to no object", async () => {
  const w = await world(shared);
  const recorded = JSON.parse(
    readFileSync(new URL("fixtures/kube/11-update-strategies.json", import.meta.url), "utf8"),
  );
  await shared.cluster.createNamespace("demo");
  const hubHash = w.recordName("").slice(0, -1);
  const record = await w.records.create({
    metadata: { name: w.recordName("a"), finalizers: [RECORD_FINALIZER] },
    spec: { hubHash, agentID: "upstream", manifestWorkName: "a" },
  });
  const ownerReferences = [
    { apiVersion: record.apiVersion, kind: record.kind, name: record.metadata.name, uid: record.metadata.uid },
  ];
  const objects = [];
  for (const id of ["ConfigMap/update", "Deployment/ssa-ignore"]) {
    const {
      metadata: { name, namespace, labels, annotations },
      ...content
    } = recorded.spokeObjects[id];
    objects.push(
      await w.client
        .resource(content)
        .create({ ...content, metadata: { name, namespace, labels, annotations, ownerReferences } }),
    );
  }
  const appliedResources = objects.map(({ kind, metadata: { name, namespace, uid } }) =>
    kind === "ConfigMap"
      ? { group: "", version: "v1", resource: "configmaps", namespace, name, uid }
      : { group: "apps", version: "v1", resource: "deployments", namespace, name, uid },
  );
  await w.records.patch(record, { status: { appliedResources } }, { subresource: "status" });
  const { workload, manifestConfigs } = recorded.manifestWork.spec;
  const spec = { workload: { manifests: [workload.manifests[0], workload.manifests[5]] }, manifestConfigs };
  await w.works.create({ metadata: { namespace: w.namespace, name: "a", finalizers: [WORK_FINALIZER] }, spec });

  await w.start();
  expect(conditionOf((await w.settled("a")).status, "Applied").status).toBe("True");
  expect(w.spoke.requests.filter(({ method }) => method !== "GET").map(({ path }) => path.split("/").at(-1))).toEqual([
    record.metadata.name,
  ]);
  expect((await w.record("a")).spec.agentID).toBe(w.namespace);
  await w.remove("a");
  for (const object of objects) expect(await w.client.resource(object).find(object)).toBeUndefined();
});

test("a replica that has lost the hub does not undo newer work when it comes to lead", async () => {
  const w = await world(shared);
  const leaderElection = { namespace: w.namespace };
  const leader = await w.start({ leaderElection });
  await w.apply("a", [w.configMap("old")]);
  let driver;
  const holder = async () =>
    (await w.live("work-agent-lock", { apiVersion: "coordination.k8s.io/v1", kind: "Lease" })).spec.holderIdentity;
  const first = await holder();
  const link = await shared.cluster.proxy();
  const overOwnLink = async (options) =>
    (driver = { ...(await createKubeDriver({ ...options, config: link.kubeconfig })), hubHash: leader.hubHash });
  await w.start({ leaderElection, driver: overOwnLink });
  await driver.works.ready();
  link.refuse();
  await expect.poll(() => driver.works.status.state).toBe("stale");
  await w.apply("a", [w.configMap("new")]);
  const { uid } = (await w.live("new")).metadata;

  await leader.stop();
  await expect.poll(async () => ![first, "", undefined].includes(await holder())).toBe(true);
  await w.put("b", [w.configMap("later")]);
  link.heal();
  await w.settled("b");
  expect([await w.names(), (await w.live("new")).metadata.uid]).toEqual([["later", "new"], uid]);
});

describe("eviction", () => {
  const vanish = async (w, name) => {
    await w.works.patch({ namespace: w.namespace, name }, { metadata: { finalizers: null } });
    await w.works.delete({ namespace: w.namespace, name });
  };
  const mark = async (w) => (await w.record("a"))?.status?.evictionStartTime;

  test("marks the record of a vanished work, clears the mark if it returns, and deletes only this agent's", async () => {
    const w = await world(shared);
    let agent = await w.start();
    await w.apply("a", [w.configMap("c")]);
    const foreign = await w.records.create({
      metadata: { name: w.recordName("b") },
      spec: { hubHash: "x", agentID: "another", manifestWorkName: "b" },
    });
    for (const returns of [true, false]) {
      await agent.stop();
      await vanish(w, "a");
      agent = await w.start();
      await expect.poll(() => mark(w)).toBeDefined();
      if (returns) await w.apply("a", [w.configMap("c")]);
      expect([Boolean(await mark(w)), await w.names()]).toEqual([!returns, ["c"]]);
    }
    await agent.stop();
    await w.start({ evictionGraceMs: 0 });
    await expect.poll(() => w.record("a")).toBeUndefined();
    expect([await w.names(), await w.record("b")]).toEqual([[], foreign]);
  });

  test("needs the hub's word: one that is unreachable, or answers 404 to everything, deletes nothing", async () => {
    const w = await world(shared);
    const first = await w.start();
    await w.apply("a", [w.configMap("c")]);
    await first.stop();
    await vanish(w, "a");
    await w.records.patch(
      w.recordName("a"),
      { status: { evictionStartTime: "2020-01-01T00:00:00Z" } },
      { subresource: "status" },
    );
    const codes = [503, 503, 404, 503];
    const asksForWork = ({ path }) => path.endsWith("/manifestworks/a");
    w.hub.intercept(asksForWork, (exchange) => exchange.fail(codes.shift() ?? 503));
    await w.start();
    await expect.poll(() => codes).toEqual([503]);
    // After an answer that proves nothing, the agent asks again only a minute later or when the record changes.
    await w.records.patch(w.recordName("a"), { spec: { hubHash: "nudge" } });
    await expect.poll(() => codes).toEqual([]);
    expect([(await w.record("a")).metadata.deletionTimestamp, await w.names()]).toEqual([undefined, ["c"]]);
    w.hub.heal();
    await expect.poll(w.names).toEqual([]);
  });

  test("after a move to another hub, drops the old records and keeps what the new hub wants too", async () => {
    const w = await world(shared);
    const first = await w.start();
    await w.apply("a", [w.configMap("both"), w.configMap("old")]);
    await first.stop();
    const { uid } = (await w.live("both")).metadata;
    await w.put("a", [w.configMap("both")]);
    await w.start({
      evictionGraceMs: 0,
      driver: (options) => createKubeDriver({ ...options, config: shared.cluster.kubeconfig }),
    });
    await expect.poll(() => w.record("a")).toBeUndefined();
    expect([await w.names(), (await w.live("both")).metadata.uid]).toEqual([["both"], uid]);
  });
});

describe("the command", () => {
  test("runs the example works with the example rights, and a second replica takes over from a killed leader", async () => {
    const { cluster, client } = shared;
    await cluster.createNamespace("cluster1");
    const create = async (file) => {
      for (const document of parseAllDocuments(readFileSync(new URL(`../examples/${file}`, import.meta.url), "utf8")))
        await client.resource(document.toJS()).create(document.toJS(), { fieldValidation: "Strict" });
    };
    const kubeconfigOf = async (namespace) => {
      const { status } = await cluster.request(
        "POST",
        `/api/v1/namespaces/${namespace}/serviceaccounts/work-agent/token`,
        { spec: {} },
      );
      return writeKubeconfig(join(cluster.directory, namespace), { test: { ...cluster, token: status.token } });
    };
    for (const file of ["hub-rbac.yaml", "spoke-rbac.yaml", "works.yaml"]) await create(file);
    const [port, marker] = [await freePort(), join(cluster.directory, "marker")];
    const args = [
      ..."agent --spoke-cluster-name cluster1 --workload-source-driver kube --namespace work-agent -v=2".split(" "),
      ...["lease-duration=3s", "renew-deadline=2500ms", "retry-period=200ms"].map(
        (each) => `--leader-election-${each}`,
      ),
      `--spoke-kubeconfig=${await kubeconfigOf("work-agent")}`,
      `--workload-source-config=${await kubeconfigOf("cluster1")}`,
    ];
    const works = client.resource({ apiVersion: "work.open-cluster-management.io/v1", kind: "ManifestWork" });
    const summary = async () =>
      (await works.list({ namespace: "cluster1" })).items.map(({ status }) =>
        status?.conditions.map((each) => `${each.type}=${each.status}`).join(),
      );
    const leader = spawn(...args);
    await expect
      .poll(summary)
      .toEqual(["Applied=True,Available=True,Complete=False", "Applied=True,Available=True,Ready=False"]);

    const standby = spawn(...args, `--listen=127.0.0.1:${port}`, `--terminate-on-files=${marker}`);
    const get = (path) => fetch(`http://127.0.0.1:${port}${path}`);
    await standby.until(() =>
      get("/readyz").then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    await leader.stop();
    for (const name of ["web", "migrate"]) await works.delete(`cluster1/${name}`);
    await expect.poll(summary).toEqual([]);
    expect(await (await get("/metrics")).text()).toMatch(/reconcile_total\{[^}]*controller="manifestwork"/);
    await writeFile(marker, "changed");
    expect(await standby.exited).toBe(0);
  });

  test("prints its CRDs, and ends with one line on a missing kubeconfig", async () => {
    const [crds, lost] = [spawn("crds", "spoke"), spawn("--spoke-cluster-name=a", "--spoke-kubeconfig=/no/such/file")];
    expect([await crds.exited, JSON.parse(crds.output())]).toEqual([0, CRDS.spoke]);
    expect([await lost.exited, lost.output()]).toEqual([1, "work-agent: There is no kubeconfig at /no/such/file.\n"]);
  });

  test.for([
    ["--workload-source-driver=grpc", "must be kube or mqtt"],
    ["--status-sync-interval=10", "must be a time"],
    ["--feature-gates=Nope=true", "--feature-gates takes"],
    ["--kube-api-qps=fast", "must be a number"],
    ["--listen=8080", "--listen takes"],
    ["--spoke-cluster-name=a/b", "a namespace's name"],
    ["crds", "The commands are"],
    ["agnet", "The commands are"],
    ["--no-such-flag", "unknown option '--no-such-flag'"],
    ["--agent-id", "--agent-id <id>' argument missing"],
    ["--status-sync-interval=-1s", "must be a time"],
  ])("refuses %s", ([arg, message]) => expect(parseCommand(["--spoke-cluster-name=a", arg])).rejects.toThrow(message));

  test("reads flags as Go writes them", async () => {
    const args =
      "--cluster-name=a --disable-leader-election=true --feature-gates=AllAlpha=true --hub-kube-api-qps=0.5 --status-sync-interval=1m30s";
    expect((await parseCommand(args.split(" "))).options).toMatchObject({
      leaderElection: undefined,
      rawJsonFeedback: true,
      hubRateLimit: { perSecond: 0.5, burst: 100 },
      spokeRateLimit: undefined,
      statusIntervalMs: 90_000,
    });
  });

  test.for(["-v=4", "-v 4", "--v=4", "agent --v 4"])(
    "takes upstream's other flags, and %s for debug",
    async (level) => {
      const args = `${level} --spoke-cluster-name a --disable-leader-election=false --hub-kubeconfig=/x --hub-kubeconfig-dir /y
      --feature-gates AllAlpha=true --feature-gates RawFeedbackJsonString=false --kube-api-qps -1 --listen [::1]:80
      --terminate-on-files /a --terminate-on-files /b --leader-election-retry-period 500000us`;
      expect(await parseCommand(args.split(/\s+/))).toMatchObject({
        debug: true,
        terminateOn: ["/a", "/b"],
        options: {
          leaderElection: { retryPeriodMs: 500 },
          rawJsonFeedback: false,
          spokeRateLimit: undefined,
          host: "::1",
          port: 80,
        },
      });
    },
  );

  test("does not take a flag for the value of the one before it", async () => {
    const args = ["--spoke-cluster-name=a", "--agent-id", "--disable-leader-election"];
    await expect(parseCommand(args)).rejects.toThrow("--agent-id needs a value");
  });

  test("holds back requests past its rate limit", async () => {
    const w = await world(shared);
    const config = await loadConfig({ kubeconfig: w.spoke.kubeconfig });
    const client = agentClient(config, { perSecond: 0.001, burst: 2 }, console);
    onTestFinished(() => client.close());
    const waiting = new AbortController();
    const [first, second, third] = [1, 2, 3].map(() => client.request("/version", { signal: waiting.signal }));
    await Promise.all([first, second]);
    waiting.abort(new Error("still waiting"));
    await expect(third).rejects.toThrow("still waiting");
    expect(w.spoke.requests).toHaveLength(2);
  });
});
