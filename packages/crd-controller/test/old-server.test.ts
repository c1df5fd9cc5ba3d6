import { seededRandom, startCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { convertV1beta1ToV1, CrdController } from "../src/index.ts";
import { crdOf, freshGroup, observe, remove, V1, V1BETA1 } from "./support.ts";

let cluster;
const [first, second] = ["cats.pets.example.com", "dogs.pets.example.com"];

beforeAll(async () => {
  cluster = await startCluster({ version: "1.21" });
  await cluster.installCrd(crdOf("pets.example.com", "Cat"));
  await cluster.installCrd({
    apiVersion: "apiextensions.k8s.io/v1beta1",
    kind: "CustomResourceDefinition",
    metadata: { name: second },
    spec: { group: "pets.example.com", version: "v1", names: { kind: "Dog", plural: "dogs" } },
  });
});
afterAll(() => cluster?.stop());

const listsOf = (proxy, path) => proxy.requests.filter((each) => each.path === path);
const fromServer = async () =>
  (await cluster.request("GET", V1)).items.map((item) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    ...item,
  }));
const byName = (crds) => Object.fromEntries(crds.map((crd) => [crd.metadata.name, crd]));

/** As a server from before 1.16. */
function hideV1(proxy) {
  return proxy.intercept(
    ({ path }) => /^\/apis\/apiextensions\.k8s\.io\/v1(\/|$)/.test(path),
    (exchange) => exchange.fail(404),
  );
}

/** A valid v1beta1 CRD, with each part at the top, in its versions, empty or absent. */
function randomCrd(random, index) {
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const names = ["v1alpha1", "v2", "old"].slice(0, pick(1, 2, 3));
  const conversion = pick(
    undefined,
    { strategy: "None" },
    {
      strategy: "Webhook",
      webhookClientConfig: { service: { namespace: "a", name: "b", port: pick(undefined, 8443) } },
    },
    {
      strategy: "Webhook",
      webhookClientConfig: { url: "https://127.0.0.1:1/x", caBundle: pick("", undefined) },
      conversionReviewVersions: pick([], ["v1", "v1beta1"]),
    },
  );
  const preserveUnknownFields = conversion?.webhookClientConfig ? false : pick(undefined, null, true, false);
  const makers = {
    schema: (at) => ({
      openAPIV3Schema: {
        type: "object",
        description: `Schema ${at}`,
        properties: { JSONPath: { type: "integer", minimum: 0, nullable: true, enum: [0, 1] } },
      },
    }),
    subresources: (at) =>
      [pick({}, { status: {} }), { scale: { specReplicasPath: ".spec.n", statusReplicasPath: ".status.n" } }][at],
    additionalPrinterColumns: (at) => [
      { name: `C${at}`, type: "string", JSONPath: ".spec.a", priority: pick(0, 1), description: pick("", "Text") },
    ],
  };
  const top = {};
  const versions = names.map((name, at) => ({
    name,
    served: pick(true, false, undefined),
    storage: at === 0 || pick(false, undefined),
    ...pick({}, { deprecated: false }, { deprecated: true, deprecationWarning: "Going" }),
  }));
  for (const [key, make] of Object.entries(makers)) {
    const needed = key === "schema" && preserveUnknownFields === false;
    const place = pick("top", names.length > 1 ? "versions" : "top", needed ? "top" : "none");
    const empty = key === "additionalPrinterColumns" ? [] : null;
    top[key === "schema" ? "validation" : key] = place === "top" ? make(0) : pick(undefined, empty);
    if (place === "versions") for (const [at, version] of versions.entries()) version[key] = make(at);
  }
  return {
    apiVersion: "apiextensions.k8s.io/v1beta1",
    kind: "CustomResourceDefinition",
    metadata: { name: `things.r${index}.example.com` },
    spec: {
      group: `r${index}.example.com`,
      names: { kind: "Thing", plural: "things", singular: pick("", "one"), shortNames: pick([], ["t"], undefined) },
      scope: pick("", undefined, "Cluster"),
      ...(names.length === 1 && random() < 0.5 ? { version: "v1", versions: pick([], undefined) } : { versions }),
      ...top,
      conversion,
      preserveUnknownFields,
    },
  };
}

describe("on Kubernetes 1.21", () => {
  test("it makes no request before it runs, then picks v1 from discovery", async () => {
    const proxy = await cluster.proxy();
    const { client, crds, events, errors } = await observe(proxy);
    await client.request("/version");
    expect(proxy.requests.map(({ path }) => path)).toEqual(["/version"]);
    expect([crds.synced, crds.version, crds.status.state]).toEqual([false, undefined, "idle"]);
    expect(() => crds.list()).toThrow("has not synced");
    void crds.run();
    await crds.ready();
    expect([crds.synced, crds.version, errors]).toEqual([true, "v1", []]);
    expect(events).toEqual([`add ${first}`, `add ${second}`]);
  });

  test("an empty or unknown version is an error that changes nothing", async () => {
    const { client, crds } = await observe(cluster, { version: "v1beta1" });
    expect(() => new CrdController(client, { version: "" })).toThrow('must be v1 or v1beta1, not ""');
    void crds.run();
    await crds.ready();
    for (const version of ["v2", "", undefined]) expect(() => crds.setVersion(version)).toThrow(RangeError);
    crds.setVersion("v1beta1");
    expect([crds.version, crds.synced]).toEqual(["v1beta1", true]);
  });

  test("a switch is unsynced until its list is in, and replays nothing", async () => {
    const proxy = await cluster.proxy();
    const { crds, events } = await observe(proxy, { version: "v1beta1" });
    void crds.run();
    await crds.ready();
    const before = crds.get(second);
    events.length = proxy.requests.length = 0;
    for (const version of ["v1", "v1beta1", "v1"]) crds.setVersion(version);
    expect([crds.synced, crds.status.state, crds.get(second)]).toEqual([false, "syncing", before]);
    await crds.ready();
    expect(listsOf(proxy, V1BETA1)).toEqual([]);
    expect(listsOf(proxy, V1)).not.toEqual([]);
    expect(events).toEqual([]);
    expect(crds.get(second)).toBe(before);
  });

  test("a subscriber may set the version and ask whether it is synced", async () => {
    const { crds, events } = await observe(cluster, { version: "v1beta1" });
    const answers = [];
    crds.subscribe(() => {
      crds.setVersion("v1");
      answers.push(crds.synced);
    });
    void crds.run();
    await crds.ready();
    expect([crds.version, answers]).toEqual(["v1", [false, false]]);
    expect(events).toEqual([`add ${first}`, `add ${second}`]);
  });

  test("a hung server holds up neither a switch nor a stop", async () => {
    const proxy = await cluster.proxy();
    const hung = new Set();
    proxy.intercept(
      ({ path }) => path === V1BETA1,
      (exchange) => hung.add(exchange.response.on("close", () => hung.delete(exchange.response))),
    );
    const { crds } = await observe(proxy, { version: "v1beta1" });
    const running = crds.run();
    await expect.poll(() => hung.size).toBe(1);
    crds.setVersion("v1");
    await crds.ready();
    await expect.poll(() => hung.size).toBe(0);
    crds.setVersion("v1beta1");
    await expect.poll(() => hung.size).toBe(1);
    crds.stop();
    await running;
    await expect.poll(() => hung.size).toBe(0);
  });

  test("through v1beta1, updates and deletes come as v1, also those that a relist finds", async () => {
    const group = freshGroup();
    const [watched, missed] = [`ants.${group}`, `bees.${group}`];
    for (const kind of ["Ant", "Bee"]) await cluster.installCrd(crdOf(group, kind));
    const { crds } = await observe(cluster, { version: "v1beta1" });
    const events = [];
    crds.subscribe((event) => events.push(event));
    void crds.run();
    await crds.ready();
    const old = crds.get(watched);
    const patched = await cluster.request("PATCH", `${V1}/${watched}`, { metadata: { labels: { a: "b" } } });
    await expect.poll(() => events.at(-1)).toEqual({ type: "update", key: watched, object: patched, previous: old });
    await cluster.request("DELETE", `${V1}/${watched}`);
    await expect.poll(() => events.at(-1)).toMatchObject({ type: "delete", object: { spec: patched.spec } });

    crds.stop();
    const last = crds.get(missed);
    await remove(cluster, missed);
    void crds.run();
    await crds.ready();
    expect(events.at(-1)).toEqual({ type: "delete", key: missed, object: last });
    expect(new Set(events.map(({ object }) => object.apiVersion))).toEqual(new Set(["apiextensions.k8s.io/v1"]));
  });

  test("schemas can be dropped, through either version", async () => {
    const group = freshGroup();
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "{}", other: "kept" };
    await cluster.installCrd(crdOf(group, "Ant", { metadata: { annotations } }));
    onTestFinished(() => remove(cluster, `ants.${group}`));
    for (const version of ["v1", "v1beta1"]) {
      const { crds } = await observe(cluster, { version, schemas: "drop" });
      void crds.run();
      await crds.ready();
      const { metadata, spec } = crds.get(`ants.${group}`);
      expect(spec.versions).toStrictEqual([{ name: "v1", served: true, storage: true }]);
      expect(metadata.annotations).toEqual({ other: "kept" });
    }
    await expect(observe(cluster, { schemas: false })).rejects.toThrow('schemas must be "keep" or "drop"');
  });

  test("a CRD that cannot be converted is reported, and its event is not lost", async () => {
    const proxy = await cluster.proxy();
    const rewrite = (chunk) => chunk.toString().replaceAll('"names":', '"other":');
    const mend = proxy.intercept(
      ({ path }) => path === V1BETA1,
      (exchange) => exchange.forward({ rewrite }),
    );
    const { crds, events, errors } = await observe(proxy, { version: "v1beta1" });
    void crds.run();
    await expect.poll(() => errors[0]?.message).toContain(`Cannot convert "${first}"`);
    expect([crds.synced, crds.status.error?.name]).toEqual([false, "TypeError"]);
    mend();
    await crds.ready();
    expect(events).toEqual([`add ${first}`, `add ${second}`]);
  });

  test("a server with neither version is reported until it has one", async () => {
    const proxy = await cluster.proxy();
    const mend = proxy.intercept(
      ({ path }) => path.startsWith("/apis/apiextensions.k8s.io/"),
      (exchange) => exchange.fail(404),
    );
    const { crds } = await observe(proxy);
    void crds.run();
    await expect(crds.ready({ failFast: true })).rejects.toThrow("neither v1 nor v1beta1");
    mend();
    await crds.ready();
    expect(crds.size).toBe(2);
  });

  test("the conversion equals the server's on generated CRDs", async () => {
    const random = seededRandom(1);
    const names = [];
    for (let index = 0; index < 40; index++) {
      const submitted = JSON.parse(JSON.stringify(randomCrd(random, index)));
      await cluster.request("POST", V1BETA1, submitted);
      const { spec } = await cluster.request("GET", `${V1}/${submitted.metadata.name}`);
      expect(convertV1beta1ToV1(submitted).spec).toStrictEqual(spec);
      names.push(submitted.metadata.name);
    }
    const { crds } = await observe(cluster, { version: "v1beta1" });
    void crds.run();
    await crds.ready();
    const established = (name) => crds.get(name)?.status.conditions?.some(({ type }) => type === "Established");
    await expect.poll(() => names.every(established)).toBe(true);
    await vi.waitFor(async () => expect(byName(crds.list())).toEqual(byName(await fromServer())), 20_000);
  });
});

test("when 1.34 replaces 1.21, it moves to v1 unaided, with no false event and no break in the work", async () => {
  const proxy = await cluster.proxy();
  const showV1 = hideV1(proxy);
  const discovered = await observe(proxy);
  const told = await observe(cluster, { version: "v1beta1" });
  const terms = [];
  void told.crds.whileServed(first, (_, { signal }) => terms.push(signal));
  for (const { crds, events } of [discovered, told]) {
    void crds.run();
    await crds.ready();
    expect(crds.version).toBe("v1beta1");
    events.length = 0;
  }

  await cluster.halt();
  showV1();
  await cluster.restart({ version: "1.34" });
  for (const { crds, events, errors } of [discovered, told]) {
    await expect.poll(() => [crds.version, crds.status.state], { timeout: 40_000 }).toEqual(["v1", "live"]);
    expect(events).toEqual([]);
    expect(errors.map(({ code }) => code)).toContain("UNKNOWN_KIND");
    expect(byName(crds.list())).toEqual(byName(await fromServer()));
  }
  expect(terms.map(({ aborted }) => aborted)).toEqual([false]);
  await cluster.installCrd(crdOf("pets.example.com", "Owl"));
  await expect.poll(() => told.events[0]).toBe("add owls.pets.example.com");
}, 120_000);
