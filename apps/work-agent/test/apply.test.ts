import { expect, test } from "vitest";
import { objectToUpdate } from "../src/apply/merge.ts";
import { conditionOf, manifestsOf, useCluster, valuesOf, world } from "./world.ts";

const shared = useCluster();
const Secret = { apiVersion: "v1", kind: "Secret" };
const Deployment = { apiVersion: "apps/v1", kind: "Deployment" };
const Job = { apiVersion: "batch/v1", kind: "Job" };
const Role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role" };

const template = (restartPolicy) => ({
  metadata: { labels: { app: "a" } },
  spec: { containers: [{ name: "a", image: "a:1" }], restartPolicy },
});
const deployment = (namespace, replicas = 2) => ({
  ...Deployment,
  metadata: { namespace, name: "web" },
  spec: { replicas, selector: { matchLabels: { app: "a" } }, template: template("Always") },
});
const job = (namespace, metadata = {}) => ({
  ...Job,
  metadata: { namespace, name: "once", ...metadata },
  spec: { template: template("Never") },
});
const writes = (proxy) => proxy.requests.filter(({ method }) => method !== "GET");
const failures = (work) =>
  manifestsOf(work)
    .map((each) => conditionOf(each, "Applied"))
    .map(({ status, message }) => (status === "True" ? "" : message));
const watched = (path = ".data.a") => ({
  feedbackScrapeType: "Watch",
  feedbackRules: [{ type: "JSONPaths", jsonPaths: [{ name: "a", path }] }],
});

test("manifests are applied by rank and reported in the spec's order, and a kind from the same work is waited for", async () => {
  const w = await world(shared);
  await w.start();
  const home = `${w.namespace}-home`;
  const names = { kind: "Gadget", plural: "gadgets" };
  const schema = { openAPIV3Schema: { type: "object" } };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "gadgets.example.com" },
    spec: {
      group: "example.com",
      scope: "Cluster",
      names,
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
  await w.put("a", [
    { apiVersion: "example.com/v1", kind: "Gadget", metadata: { name: "g", namespace: "ignored" } },
    deployment(home),
    w.configMap("c", {}, { namespace: home, uid: "from-elsewhere", resourceVersion: "7" }),
    { apiVersion: "v1", kind: "Namespace", metadata: { name: home } },
    crd,
  ]);
  await expect.poll(async () => conditionOf((await w.work("a")).status, "Applied")?.status).toBe("True");
  const created = writes(w.spoke)
    .filter(({ method }) => method === "POST")
    .map(({ path }) => path.split("/").at(-1));
  expect([...new Set(created)]).toEqual([
    "appliedmanifestworks",
    "namespaces",
    "customresourcedefinitions",
    "configmaps",
    "deployments",
    "gadgets",
  ]);
  expect(manifestsOf(await w.work("a")).map(({ resourceMeta: { kind, namespace } }) => `${kind} ${namespace}`)).toEqual(
    ["Gadget ", `Deployment ${home}`, `ConfigMap ${home}`, "Namespace ", "CustomResourceDefinition "],
  );
});

test("Update keeps what the cluster has added, and removes keys that end in a dash", async () => {
  const w = await world(shared);
  const { namespace } = w;
  const Service = { apiVersion: "v1", kind: "Service" };
  const ServiceAccount = { apiVersion: "v1", kind: "ServiceAccount" };
  const manifests = (labels, port) => [
    w.configMap("c", { a: String(port) }, { labels }),
    { ...Service, metadata: { namespace, name: "s" }, spec: { type: "NodePort", ports: [{ name: "p", port }] } },
    { ...ServiceAccount, metadata: { namespace, name: "sa", labels } },
    job(namespace, { labels }),
  ];
  await w.start();
  await w.apply("a", manifests({ old: "1" }, 80));
  const { spec: before } = await w.live("s", Service);
  await w.configMaps.patch(
    { namespace, name: "c" },
    { metadata: { finalizers: ["example.com/f"], labels: { theirs: "1" } } },
  );
  await w.client.resource(ServiceAccount).patch({ namespace, name: "sa" }, { imagePullSecrets: [{ name: "pull" }] });

  expect(failures(await w.apply("a", manifests({ fresh: "1" }, 81)))).toEqual(["", "", "", ""]);
  expect(await w.live("c")).toMatchObject({
    data: { a: "81" },
    metadata: { finalizers: ["example.com/f"], labels: { old: "1", theirs: "1", fresh: "1" } },
  });
  expect((await w.live("s", Service)).spec).toMatchObject({
    clusterIP: before.clusterIP,
    ports: [{ port: 81, nodePort: before.ports[0].nodePort }],
  });
  expect(await w.live("sa", ServiceAccount)).toMatchObject({
    imagePullSecrets: [{ name: "pull" }],
    metadata: { labels: { fresh: "1" } },
  });

  // A Kubernetes hub refuses such a label in a manifest, but a broker passes it on.
  const merged = objectToUpdate(
    { group: "", kind: "ConfigMap" },
    w.configMap("c", {}, { labels: { "old-": "" } }),
    await w.live("c"),
    [],
  );
  expect(merged.metadata.labels).toEqual({ theirs: "1", fresh: "1" });
});

test("a Secret whose type changes is replaced only if it is ours and the new one is valid, and its data is never logged", async () => {
  const w = await world(shared);
  const logged = [];
  const log = (fields, message) => logged.push(JSON.stringify(fields), String(fields.err), message);
  await w.start({ logger: { debug: log, info: log, error: log } });
  const secret = (name, type) => ({
    ...Secret,
    metadata: { namespace: w.namespace, name },
    type,
    stringData: { password: "hunter2" },
  });
  const theirs = await w.client.resource(Secret).create(secret("theirs"));
  await w.apply("a", [secret("ours"), secret("broken")]);
  const broken = await w.live("broken", Secret);

  const basic = "kubernetes.io/basic-auth";
  const work = await w.apply("a", [
    secret("ours", basic),
    secret("broken", "kubernetes.io/tls"),
    secret("theirs", basic),
  ]);
  expect(failures(work)).toEqual(["", expect.stringContaining("tls.crt"), expect.stringContaining("type")]);
  expect(await w.live("ours", Secret)).toMatchObject({ type: basic, data: { password: btoa("hunter2") } });
  expect([await w.live("broken", Secret), await w.live("theirs", Secret)]).toEqual([broken, theirs]);
  expect(logged.join()).toContain("Cannot apply a manifest");
  expect(logged.join()).not.toMatch(new RegExp(`hunter2|${btoa("hunter2")}`));

  await w.remove("a");
  expect((await w.client.resource(Secret).list({ namespace: w.namespace })).items).toEqual([theirs]);
});

test("server-side apply can force, and leaves ignored fields to the cluster", async () => {
  const w = await world(shared);
  await w.start();
  await w.configMaps.create(w.configMap("c", { a: "theirs", b: "theirs" }));
  const ssa = (serverSideApply) => ({ updateStrategy: { type: "ServerSideApply", serverSideApply } });
  const configs = (jq) => ({
    manifestConfigs: [
      w.config("c", ssa({ force: true })),
      w.config("web", ssa({ ignoreFields: [{ jqPathExpressions: [jq] }] }), "apps", "deployments"),
    ],
  });
  await w.apply("a", [w.configMap("c"), deployment(w.namespace)], configs(".spec.replicas"));
  expect((await w.live("c")).data).toEqual({ a: "1", b: "theirs" });
  await w.client.resource(Deployment).patch(`${w.namespace}/web`, { spec: { replicas: 5 } });

  const next = deployment(w.namespace, 3);
  next.spec.minReadySeconds = 9;
  expect(failures(await w.apply("a", [w.configMap("c"), next], configs(".spec.replicas")))).toEqual(["", ""]);
  expect((await w.live("web", Deployment)).spec).toMatchObject({ replicas: 5, minReadySeconds: 9 });

  const [, refused] = manifestsOf(await w.apply("a", [w.configMap("c"), next], configs("walk(.a)")));
  expect(conditionOf(refused, "Applied")).toMatchObject({
    status: "False",
    reason: "AppliedManifestSSAIgnoreFieldError",
  });
});

test("an idle agent writes nothing, however often it applies and polls, yet it repairs drift", async () => {
  const w = await world(shared);
  await w.start({ statusIntervalMs: 20, reapplyIntervalMs: 20 });
  const manifestConfigs = [w.config("ssa", { updateStrategy: { type: "ServerSideApply" }, ...watched() })];
  await w.apply("a", [deployment(w.namespace), job(w.namespace), w.configMap("c"), w.configMap("ssa")], {
    manifestConfigs,
  });
  w.spoke.requests.length = w.hub.requests.length = 0;
  await expect.poll(() => w.spoke.requests.length).toBeGreaterThan(40);
  expect([...writes(w.spoke), ...writes(w.hub)]).toEqual([]);

  await w.client.resource(Deployment).patch(`${w.namespace}/web`, { spec: { replicas: 7 } });
  await w.configMaps.delete(`${w.namespace}/c`);
  await expect.poll(async () => (await w.live("web", Deployment)).spec.replicas).toBe(2);
  await expect.poll(w.names).toEqual(["c", "ssa"]);
});

test("one unknown kind does not stop pruning, nor does it cost its own object", async () => {
  const w = await world(shared);
  await w.start();
  const widget = { apiVersion: "example.org/v1", kind: "Widget", metadata: { namespace: w.namespace, name: "w" } };
  await w.apply("a", [widget, w.configMap("stays"), w.configMap("goes"), w.configMap("mistyped")]);
  await w.apply("a", [widget, w.configMap("stays"), { ...w.configMap("mistyped"), apiVersion: "v9" }]);
  expect(await w.names()).toEqual(["mistyped", "stays"]);
  expect(await w.listed("a")).toEqual(["mistyped", "stays"]);
  await w.remove("a");
  expect(await w.names()).toEqual([]);
});

test("what is not supported is refused in Applied, and nothing is applied or pruned", async () => {
  const w = await world(shared);
  await w.start();
  await w.apply("a", [w.configMap("old")]);
  const conditionRules = [{ condition: "Big", type: "CEL", celExpressions: ["quantity(object.data.a).isInteger()"] }];
  const work = await w.apply("a", [w.configMap("new")], { manifestConfigs: [w.config("new", { conditionRules })] });
  expect(conditionOf(work.status, "Applied")).toMatchObject({
    status: "False",
    message: expect.stringContaining("quantity()"),
  });
  expect(await w.names()).toEqual(["old"]);

  const bad = [
    w.configMap(undefined, {}, { generateName: "x-" }),
    w.configMap("homeless", {}, { namespace: undefined }),
    w.configMap("new"),
  ];
  expect(failures(await w.apply("a", bad))).toEqual([
    expect.stringContaining("metadata.name"),
    expect.stringContaining("metadata.namespace"),
    "",
  ]);

  const longName = await w.apply("n".repeat(200), [w.configMap("never")]);
  expect(conditionOf(longName.status, "Applied").message).toContain("no more than 253");
});

test("an executor may apply only what it has the rights for, and cannot grant itself more", async () => {
  const w = await world(shared);
  await w.start();
  const verbs = ["create", "update", "patch", "get"];
  const rules = [
    { apiGroups: [""], resources: ["configmaps"], verbs },
    { apiGroups: ["rbac.authorization.k8s.io"], resources: ["roles"], verbs: [...verbs, "delete"] },
  ];
  const user = await shared.cluster.createUser(rules, { namespace: w.namespace });
  const executor = {
    subject: { type: "ServiceAccount", serviceAccount: { namespace: "default", name: user.name.split(":").at(-1) } },
  };
  const role = (name, resource) => ({
    ...Role,
    metadata: { namespace: w.namespace, name },
    rules: [{ apiGroups: [""], resources: [resource], verbs: ["get"] }],
  });
  const orphaningRules = [w.config("orphaned", {}).resourceIdentifier];
  const work = await w.apply(
    "a",
    [w.configMap("orphaned"), w.configMap("owned"), role("modest", "configmaps"), role("greedy", "secrets")],
    {
      executor,
      deleteOption: { propagationPolicy: "SelectivelyOrphan", selectivelyOrphans: { orphaningRules } },
    },
  );
  expect(failures(work)).toEqual([
    "",
    expect.stringContaining("not allowed to apply"),
    "",
    expect.stringContaining("permission escalation"),
  ]);
  expect(await w.listed("a")).toEqual(["orphaned", "modest"]);
});

test("a work cannot read through feedback or rules what its executor may not", async () => {
  const w = await world(shared);
  await w.start();
  const hidden = { metadata: { name: "hidden" }, data: { a: "hunter2" } };
  await shared.cluster.request("POST", `/api/v1/namespaces/${w.namespace}/configmaps`, hidden);
  const rules = {
    feedbackRules: [{ type: "JSONPaths", jsonPaths: [{ name: "a", path: ".data.a" }] }],
    conditionRules: [{ condition: "Guess", type: "CEL", celExpressions: ["object.data.a == 'hunter2'"] }],
  };
  const { status } = await w.apply("a", [w.configMap("hidden")], {
    executor: { subject: { type: "ServiceAccount", serviceAccount: { namespace: "default", name: "nobody" } } },
    manifestConfigs: [w.config("hidden", rules)],
  });
  expect(conditionOf(status, "Available").status).toBe("True");
  expect(JSON.stringify(status)).not.toMatch(/hunter2|Guess/);
});

test("a Complete work ignores changes to its spec, and stays Complete when its object goes", async () => {
  const w = await world(shared);
  await w.start();
  const conditionRules = [{ condition: "Complete", type: "CEL", celExpressions: ["has(object.data.done)"] }];
  const more = { manifestConfigs: [w.config("*", { conditionRules, feedbackScrapeType: "Watch" })] };
  const complete = async () => conditionOf((await w.work("a")).status, "Complete");
  await w.apply("a", [w.configMap("first", { done: "yes" }), w.configMap("second")], more);
  expect(await complete()).toMatchObject({ status: "False", message: "Aggregated from 2 manifest conditions" });

  await w.apply("a", [w.configMap("first", { changed: "yes" }), w.configMap("second", { done: "yes" })], more);
  expect((await w.live("first")).data).toEqual({ done: "yes" });
  expect((await complete()).status).toBe("True");

  await w.put("a", [w.configMap("third")], more);
  await w.configMaps.delete(`${w.namespace}/first`);
  await expect
    .poll(async () => conditionOf((await w.work("a")).status, "Available"))
    .toMatchObject({ status: "False", observedGeneration: 3 });
  expect((await complete()).status).toBe("True");
  expect(await w.names()).toEqual(["second"]);
});

test("a watch begins before its object exists, clears feedback when it goes, and ends with the work", async () => {
  const w = await world(shared);
  await w.start({ statusIntervalMs: 3_600_000 });
  const manifest = async () => manifestsOf(await w.work("a"))[0];
  const watches = () => w.spoke.watches.filter(({ path }) => path.endsWith("/configmaps")).length;
  await w.apply("a", [w.configMap("c")], {
    manifestConfigs: [w.config("c", { ...watched(), updateStrategy: { type: "ReadOnly" } })],
  });
  await w.configMaps.create(w.configMap("c", { a: "here" }));
  await expect.poll(async () => valuesOf(await manifest())).toEqual({ a: "here" });

  await w.configMaps.delete(`${w.namespace}/c`);
  await expect.poll(async () => conditionOf(await manifest(), "Available").status).toBe("False");
  expect(valuesOf(await manifest())).toEqual({});
  expect(conditionOf(await manifest(), "StatusFeedbackSynced")).toBeUndefined();

  expect(watches()).toBe(1);
  await w.remove("a");
  await expect.poll(watches).toBe(0);
});

test("past the limit on watches, feedback is polled and that is logged", async () => {
  const w = await world(shared);
  const logged = [];
  await w.start({
    maxWatches: 0,
    statusIntervalMs: 30,
    logger: { debug() {}, info() {}, error: (fields) => logged.push(fields.reason) },
  });
  await w.apply("a", [w.configMap("c")], { manifestConfigs: [w.config("c", watched())] });
  await w.configMaps.patch(`${w.namespace}/c`, { data: { a: "2" } });
  await expect.poll(async () => valuesOf(manifestsOf(await w.work("a"))[0])).toEqual({ a: "2" });
  expect(logged).toEqual(["limit"]);
});

test("a manifest with a field that the cluster does not know is applied without it, and that is logged", async () => {
  const w = await world(shared);
  const logged = [];
  await w.start({ logger: { debug() {}, info: (fields) => logged.push(fields), error() {} } });
  const work = await w.apply("lenient", [{ ...w.configMap("a"), newer: true }]);
  expect([failures(work), (await w.live("a")).data]).toEqual([[""], { a: "1" }]);
  expect(logged).toContainEqual(expect.objectContaining({ warning: 'unknown field "newer"' }));
});
