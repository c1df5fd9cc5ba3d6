import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { freePort, startCluster, startProcess } from "@kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";

const MAIN = ["--conditions=@kubeloom/source", fileURLToPath(new URL("../src/main.ts", import.meta.url))];
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const read = (apiGroup, resource) => ({ apiGroups: [apiGroup], resources: [resource], verbs: ["list", "watch"] });
const schema = { openAPIV3Schema: { type: "object" } };
const versionsOf = (...names) => names.map((name, at) => ({ name, served: true, storage: at === 0, schema }));

let cluster;

function install(kind, group, { names, ...spec } = {}) {
  const plural = `${kind.toLowerCase()}s`;
  return cluster.installCrd({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", names: { kind, plural, ...names }, versions: versionsOf("v1"), ...spec },
  });
}

function create(kind, group, name, { namespace = "default", labels } = {}) {
  const path = `/apis/${group}/v1/namespaces/${namespace}/${kind.toLowerCase()}s`;
  return cluster.request("POST", path, { apiVersion: `${group}/v1`, kind, metadata: { name, labels } });
}

function once(args, { kubeconfig } = cluster) {
  return new Promise((resolve) => {
    execFile(process.execPath, [...MAIN, "--kubeconfig", kubeconfig, ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

const parse = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const counts = ({ stdout }) =>
  Object.fromEntries(parse(stdout).map(({ resource, count, error }) => [resource.split(".")[0], error ?? count]));

function watch(args, { kubeconfig } = cluster) {
  const child = startProcess(process.execPath, [...MAIN, "--kubeconfig", kubeconfig, ...args]);
  onTestFinished(() => child.stop());
  /** The events about one resource, each in a few words. */
  const about = (plural) =>
    parse(child.output())
      .filter(({ resource }) => resource.startsWith(`${plural}.`))
      .map(({ type, event, name, apiVersion, message }) =>
        [type, event, name ?? message ?? apiVersion?.split("/")[1]].join(" ").trim(),
      );
  return { child, about };
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.createNamespace("farm");
  await install("Cat", "pets.test", { names: { shortNames: ["kit"], categories: ["furry"] } });
  await install("Dog", "pets.test");
  for (const kind of ["Owl", "Bat"]) await install(kind, "wild.test");
  await Promise.all([
    create("Cat", "pets.test", "tom", { labels: { colour: "grey" } }),
    create("Cat", "pets.test", "felix", { namespace: "farm" }),
    create("Dog", "pets.test", "rex"),
    create("Owl", "wild.test", "hoot"),
    create("Bat", "wild.test", "flap"),
  ]);
  const clientConfig = { url: `https://127.0.0.1:${await freePort()}/convert` };
  const conversion = { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } };
  await cluster.request("PATCH", `${CRDS}/bats.wild.test`, { spec: { versions: versionsOf("v1", "v2"), conversion } });
});
afterAll(() => cluster?.stop());

describe("--once", () => {
  test("prints a table of counts", async () => {
    expect(await once(["--once", "*.pets.test"])).toEqual({
      code: 0,
      stderr: "",
      stdout: [
        "RESOURCE        KIND  VERSIONS  SCOPE       OBJECTS",
        "cats.pets.test  Cat   v1        Namespaced  2",
        "dogs.pets.test  Dog   v1        Namespaced  1",
        "",
      ].join("\n"),
    });
  });

  test.each([
    [["kit,DOG"], { cats: 2, dogs: 1 }],
    [["furry", "-n", "farm"], { cats: 1 }],
    [["--exclude", "*.wild.test", "-l", "colour=grey"], { cats: 1, dogs: 0 }],
    [["cat.pets.test", "--crd-version", "v1beta1"], { cats: 2 }],
  ])("filters by %j", async (args, expected) => {
    expect(counts(await once(["--once", "-o", "json", ...args]))).toEqual(expected);
  });

  test("a kind that is forbidden, hangs or has no webhook is reported, and the rest are counted", async () => {
    const user = await cluster.createUser([
      read("apiextensions.k8s.io", "*"),
      read("pets.test", "cats"),
      read("wild.test", "*"),
    ]);
    const proxy = await cluster.proxy({ token: user.token });
    proxy.intercept(
      ({ path }) => path.endsWith("/owls"),
      () => {},
    );
    const result = await once(["--once", "-o", "json", "--timeout", "4"], proxy);
    expect(counts(result)).toEqual({
      cats: 2,
      dogs: expect.stringContaining("forbidden"),
      bats: expect.stringContaining("conversion webhook"),
      owls: "The server gave no whole list within 4 s.",
    });
    expect([result.code, result.stderr]).toEqual([1, "crd-watch: 3 of 4 kinds could not be counted.\n"]);
  });
});

describe("watching", () => {
  test("follows a CRD from its arrival, through a better version, to its removal", async () => {
    const { child, about } = watch(["-o", "json", "*.zoo.test"]);
    await expect.poll(() => about("customresourcedefinitions")).toEqual(["status synced v1"]);
    const expected = [];
    const next = (...events) => {
      expected.push(...events);
      return expect.poll(() => about("emus").filter((each) => each !== "crd update")).toEqual(expected);
    };
    await install("Emu", "zoo.test");
    await next("crd add v1", "status synced v1");
    await create("Emu", "zoo.test", "ed");
    await next("object add ed");
    await cluster.request("PATCH", `${CRDS}/emus.zoo.test`, { spec: { versions: versionsOf("v1", "v2") } });
    await next("crd change v2", "status synced v2");
    expect(about("emus")).toContain("crd update");
    const path = "/apis/zoo.test/v1/namespaces/default/emus/ed";
    await cluster.request("PATCH", path, { metadata: { labels: { a: "b" } } });
    await next("object update ed");
    await cluster.request("DELETE", `${CRDS}/emus.zoo.test`);
    await next("object delete ed", "crd remove v2");
    expect(about("cats")).toEqual([]);
    expect(await child.stop("SIGTERM")).toBe(0);
  });

  test("a forbidden kind and a dead webhook are reported once, hold up no other, and recover", async () => {
    const rules = [read("apiextensions.k8s.io", "*"), read("pets.test", "cats"), read("wild.test", "*")];
    const user = await cluster.createUser(rules);
    const { about } = watch(["-o", "json"], user);
    await expect.poll(() => about("cats")).toContain("object add tom");
    await expect.poll(() => about("bats")).toEqual(["crd add v2", expect.stringMatching(/error .*conversion webhook/)]);
    await expect.poll(() => about("dogs")).toHaveLength(2);
    await user.grant([read("pets.test", "dogs")]);
    await expect
      .poll(() => about("dogs"))
      .toEqual(["crd add v1", expect.stringMatching(/error .*forbidden/), "status synced v1", "object add rex"]);
  });

  test("prints a table by default, and tells of an outage and its end", async () => {
    const proxy = await cluster.proxy();
    const { child } = watch(["dogs"], proxy);
    await expect
      .poll(() => child.output())
      .toMatch(/^\d\d:\d\d:\d\d {2}object {2}add +dogs\.pets\.test +default\/rex$/m);
    expect(child.output()).toMatch(/^TIME +TYPE +EVENT +RESOURCE +DETAIL\n/);
    proxy.refuse();
    await expect.poll(() => child.output()).toMatch(/status {2}error +customresourcedefinitions/);
    proxy.heal();
    await expect.poll(() => child.output().match(/synced +customresourcedefinitions/g)).toHaveLength(2);
    expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });
});

describe("bad input", () => {
  test.each([
    [["-o", "yaml"], "--output must be table or json"],
    [["--crd-version", "v2"], "must be v1 or v1beta1"],
    [["cats("], "is not a pattern"],
    [["-l", "a in"], "selector"],
    [["--context", "none"], "none"],
  ])("%j gets one line", async (args, message) => {
    const { code, stdout, stderr } = await once(args);
    expect([code, stdout, stderr.split("\n")]).toEqual([1, "", [expect.stringContaining(message), ""]]);
  });

  test("so does a user who may not list CRDs", async () => {
    const { code, stderr } = await once([], await cluster.createUser());
    expect([code, stderr]).toEqual([1, expect.stringMatching(/^crd-watch: Cannot list .*forbidden.*\n$/)]);
  });

  test("--help shows the usage", async () => {
    expect(await once(["--help"])).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Usage: crd-watch/) });
  });
});
