import { createInformer } from "@kubeloom/informer";
import { startCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { crdOf, freshGroup, observe, remove, V1, versionsOf } from "./support.ts";

let cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster?.stop());

const patch = (name, body) => cluster.request("PATCH", `${V1}/${name}`, body);
const serve = (name, served, unserved) => patch(name, { spec: { versions: versionsOf(served, unserved) } });

/** A running controller, a group of its own, and the served events of that group. */
async function running(access = cluster) {
  const observed = await observe(access);
  const { crds } = observed;
  const group = freshGroup();
  const served = [];
  crds.served.subscribe(({ type, resource }) => {
    if (resource.group === group) served.push(`${type} ${resource.resource} ${resource.versions.join()}`);
  });
  void crds.run();
  await crds.ready();
  /** Changes a CRD's labels, and waits until the controller has told of that, and so of all that came before. */
  const touch = async (name) => {
    const mark = String(Math.random());
    const told = new Promise((resolve) => {
      crds.subscribe(({ object }) => object.metadata.labels?.mark === mark && resolve(), { key: name });
    });
    await patch(name, { metadata: { labels: { mark } } });
    await told;
    await new Promise(setImmediate);
  };
  return { ...observed, group, served, touch };
}

describe("runs", () => {
  test("a restart tells only what changed, and a re-created CRD as a delete and an add", async () => {
    const { crds, group, events, served, touch } = await running();
    for (const kind of ["Same", "Edited", "Gone", "Reborn"]) await cluster.installCrd(crdOf(group, kind));
    await touch(`sames.${group}`);
    crds.stop();
    expect([crds.synced, crds.status.state]).toEqual([false, "idle"]);
    events.length = served.length = 0;
    await patch(`editeds.${group}`, { metadata: { labels: { a: "b" } } });
    for (const plural of ["gones", "reborns"]) await remove(cluster, `${plural}.${group}`);
    for (const kind of ["Reborn", "Young"]) await cluster.installCrd(crdOf(group, kind));
    expect(events).toEqual([]);
    for (let restart = 0; restart < 3; restart++) {
      const run = crds.run();
      await crds.ready();
      crds.stop();
      await run;
    }
    const expected = ["delete gones", "update editeds", "delete reborns", "add reborns", "add youngs"];
    expect(events).toEqual(expected.map((each) => `${each}.${group}`));
    expect(served).toEqual(["remove gones v1", "remove reborns v1", "add reborns v1", "add youngs v1"]);
  });

  test("runs never overlap: one waits for the other, unless it is ended first", async () => {
    const proxy = await cluster.proxy();
    const { crds } = await observe(proxy);
    const ended = [];
    const stops = ["first", "second", "third"].map((name) => {
      const stop = new AbortController();
      void crds.run({ signal: stop.signal }).then(() => ended.push(name));
      return stop;
    });
    await crds.ready();
    await expect.poll(() => proxy.watches.length).toBe(1);
    const [watch] = proxy.watches;
    stops[1].abort();
    await expect.poll(() => ended).toEqual(["second"]);
    expect(crds.synced).toBe(true);
    stops[0].abort();
    expect(crds.status.state).toBe("syncing");
    await crds.ready();
    await expect.poll(() => proxy.watches.map((each) => each === watch)).toEqual([false]);
    stops[2].abort();
    await expect.poll(() => [ended, proxy.watches]).toEqual([["second", "first", "third"], []]);
  });

  test("closing it, or its client, ends the run for good", async () => {
    for (const close of [({ crds }) => crds.close(), ({ client }) => client.close()]) {
      const observed = await observe(cluster);
      const { crds } = observed;
      const pending = [crds.run(), crds.run(), crds.whileServed("no.such.group", () => {})];
      await crds.ready();
      await close(observed);
      await Promise.all(pending);
      await expect(crds.run()).rejects.toMatchObject({ code: "CLOSED" });
    }
  });

  test("a refusal reaches the caller, and it recovers once that ends", async () => {
    const user = await cluster.createUser();
    const { crds, errors } = await observe(user);
    void crds.run();
    await expect(crds.ready({ failFast: true })).rejects.toMatchObject({ code: "FORBIDDEN" });
    expect(errors[0].code).toBe("FORBIDDEN");
    await user.grant([{ apiGroups: ["apiextensions.k8s.io"], resources: ["*"], verbs: ["list", "watch"] }]);
    await crds.ready();
    expect(crds.status.state).toBe("live");
  });

  test("a delete that a gap hid is delivered, and a broken watch leaves it synced", async () => {
    const proxy = await cluster.proxy();
    const { crds, group, events, touch } = await running(proxy);
    await cluster.installCrd(crdOf(group, "Cat"));
    await touch(`cats.${group}`);
    proxy.refuse();
    await expect.poll(() => crds.status.state).toBe("stale");
    expect(crds.synced).toBe(true);
    await remove(cluster, `cats.${group}`);
    events.length = 0;
    proxy.heal();
    proxy.intercept(
      ({ isWatch }) => isWatch,
      (exchange) => exchange.fail(410, { inStream: true }),
      { times: 1 },
    );
    await expect.poll(() => events).toEqual([`delete cats.${group}`]);
  });

  test("a subscriber that cannot handle a delete or an old object harms no other, and is reported by name", async () => {
    const { crds, group, events, errors } = await running();
    const name = `cats.${group}`;
    crds.subscribe(
      ({ type }) => {
        if (type !== "add") throw new Error("unhandled");
      },
      { key: name },
    );
    await cluster.installCrd(crdOf(group, "Cat"));
    await remove(cluster, name);
    await expect.poll(() => errors.at(-1)?.message).toBe(`A subscriber threw on the delete of "${name}".`);
    expect(errors[0].message).toBe(`A subscriber threw on the update of "${name}".`);
    await expect.poll(() => events.slice(-2)).toEqual([`update ${name}`, `delete ${name}`]);
  });
});

describe("served resources", () => {
  test("have the served versions in discovery's order, and change only when they differ", async () => {
    const { crds, group, served, touch } = await running();
    const name = `cats.${group}`;
    const all = ["legacy", "v1", "v1alpha1", "v1beta1", "v1beta2", "v2"];
    const names = { shortNames: ["c"], categories: ["pets"] };
    await cluster.installCrd(crdOf(group, "Cat", { versions: versionsOf(all, ["v3"]), names }));
    await touch(name);
    const versions = (await cluster.request("GET", `/apis/${group}`)).versions.map(({ version }) => version);
    const resource = crds.served.get(name);
    expect(resource).toEqual({
      name,
      uid: crds.get(name).metadata.uid,
      group,
      versions,
      apiVersion: `${group}/v2`,
      kind: "Cat",
      resource: "cats",
      singular: "cat",
      namespaced: false,
      ...names,
    });
    expect(crds.served.list()).toContain(resource);
    expect(crds.served.get(`CAT.${group}`)).toBe(resource);
    expect(crds.served.get({ apiVersion: `${group}/v1`, kind: "Cat" }).apiVersion).toBe(`${group}/v1`);
    expect(crds.served.get({ apiVersion: `${group}/v3`, kind: "Cat" })).toBeUndefined();

    await serve(name, ["v1"], ["legacy"]);
    await serve(name, [], ["legacy"]);
    await touch(name);
    await touch(name);
    expect(crds.served.get(name)).toBeUndefined();
    await cluster.request("DELETE", `${V1}/${name}`);
    await expect.poll(() => crds.get(name)).toBeUndefined();
    expect(served).toEqual([`add cats ${versions.join()}`, "change cats v1", "remove cats v1"]);
  });

  test("use only names that the server has accepted", async () => {
    const { crds, group, served } = await running();
    await cluster.installCrd(crdOf(group, "Cat", { names: { shortNames: ["c"] } }));
    await cluster.installCrd(crdOf(group, "Cow"));
    await patch(`cows.${group}`, { spec: { names: { shortNames: ["c"] } } });
    await cluster.request("POST", V1, crdOf(group, "Cat", { names: { plural: "clones", singular: "clone" } }));
    for (const plural of ["cows", "clones"]) {
      const conditions = () => crds.get(`${plural}.${group}`)?.status.conditions;
      await expect.poll(conditions).toContainEqual(expect.objectContaining({ type: "NamesAccepted", status: "False" }));
    }
    expect(crds.served.get(`cows.${group}`).shortNames).toEqual([]);
    expect(served).toEqual(["add cats v1", "add cows v1"]);
  });

  test("stay while a CRD has lost its Established condition, or is being deleted", async () => {
    const { crds, group, served, touch } = await running();
    const name = `cats.${group}`;
    await cluster.installCrd(crdOf(group, "Cat", { metadata: { finalizers: ["example.com/hold"] } }));
    await patch(`${name}/status`, { status: { conditions: [] } });
    await cluster.request("DELETE", `${V1}/${name}`);
    await touch(name);
    expect(crds.get(name).metadata.deletionTimestamp).toBeDefined();
    expect(served).toEqual(["add cats v1"]);
    await patch(name, { metadata: { finalizers: null } });
    await expect.poll(() => served).toEqual(["add cats v1", "remove cats v1"]);
  });

  test("a CRD in a built-in group hides none of that group's kinds", async () => {
    const { client, crds } = await running();
    const metadata = { annotations: { "api-approved.kubernetes.io": "unapproved, for a test" } };
    await cluster.request("POST", V1, crdOf("networking.k8s.io", "Cable", { metadata }));
    await expect.poll(() => crds.served.get("cables.networking.k8s.io")?.kind).toBe("Cable");
    const ingress = await client.discovery.resolve({ apiVersion: "networking.k8s.io/v1", kind: "Ingress" });
    expect(ingress.resource).toBe("ingresses");
  });
});

describe("whileServed", () => {
  test("runs an informer from the CRD's arrival to its removal, on the best version that it can handle", async () => {
    const { client, crds, group } = await running();
    const name = `cats.${group}`;
    const informers = [];
    const states = () => informers.map(({ description, status }) => `${description} ${status.state}`);
    const work = (resource, { signal }) => informers.push(createInformer(client, resource, { signal, onError() {} }));
    void crds.whileServed(name, work, { versions: ["v1", "v2"] });
    await cluster.installCrd(crdOf(group, "Cat", { versions: versionsOf(["v1", "v3"]) }));
    await cluster.request("POST", `/apis/${group}/v1/cats`, {
      apiVersion: `${group}/v1`,
      kind: "Cat",
      metadata: { name: "tom" },
    });
    await expect.poll(() => informers[0]?.synced && informers[0].size).toBe(1);
    await serve(name, ["v1", "v2", "v3"]);
    await expect.poll(states).toEqual([`${group}/v1 Cat stopped`, `${group}/v2 Cat live`]);
    await remove(cluster, name);
    await expect.poll(states).toEqual([`${group}/v1 Cat stopped`, `${group}/v2 Cat stopped`]);
  });

  test("an informer on a new CRD syncs without being told to come back later", async () => {
    const { client, crds, group } = await running();
    const synced = new Promise((resolve) => {
      void crds.whileServed(`cats.${group}`, (resource, { signal }) => {
        const failures = [];
        const cats = createInformer(client, resource, { signal, onError: ({ code }) => failures.push(code) });
        cats.onStatus(({ state }) => state === "live" && resolve([...failures]));
      });
    });
    await cluster.installCrd(crdOf(group, "Cat"));
    expect(await synced).not.toContain("TOO_MANY_REQUESTS");
  });

  test("keeps to a kind's own version, and waits for the work to end before it starts it again", async () => {
    const { crds, group, touch } = await running();
    const name = `cats.${group}`;
    await cluster.installCrd(crdOf(group, "Cat"));
    const terms = [];
    const stop = new AbortController();
    let done = false;
    void crds
      .whileServed(
        { apiVersion: `${group}/v1`, kind: "Cat" },
        ({ apiVersion }, { signal }) => new Promise((finish) => terms.push({ apiVersion, signal, finish })),
        { signal: stop.signal },
      )
      .then(() => (done = true));
    const aborted = () => terms.map(({ signal }) => signal.aborted);
    await serve(name, ["v1", "v2"]);
    await touch(name);
    expect(aborted()).toEqual([false]);
    await serve(name, ["v2"], ["v1"]);
    await expect.poll(aborted).toEqual([true]);
    await serve(name, ["v1", "v2"]);
    await touch(name);
    expect(aborted()).toEqual([true]);
    terms[0].finish();
    await expect.poll(aborted).toEqual([true, false]);
    expect(terms[1].apiVersion).toBe(`${group}/v1`);
    stop.abort();
    await touch(name);
    expect([aborted(), done]).toEqual([[true, true], false]);
    terms[1].finish();
    await expect.poll(() => done).toBe(true);
  });

  test("ends and retries work that throws, and logs that by default", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const group = freshGroup();
    await cluster.installCrd(crdOf(group, "Cat"));
    const { crds } = await observe(cluster, { onError: undefined });
    void crds.run();
    const signals = [];
    void crds.whileServed(`cat.${group}`, (_, { signal }) => {
      if (signals.push(signal) === 1) throw new Error("not yet");
    });
    await expect.poll(() => signals.map(({ aborted }) => aborted)).toEqual([true, false]);
    expect(logged.mock.calls.flat().join(" ")).toMatch(/v1 Cat failed, and will restart.*not yet/);
  });

  test("tells onError what failed, and goes on though it throws", async () => {
    const logged = vi.spyOn(console, "error").mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const group = freshGroup();
    await cluster.installCrd(crdOf(group, "Cat"));
    const onError = vi.fn(() => {
      throw new Error("a broken handler");
    });
    const { crds } = await observe(cluster, { onError });
    void crds.run();
    const cause = new Error("not yet");
    const work = vi.fn().mockRejectedValueOnce(cause);
    void crds.whileServed(`cat.${group}`, work);
    await expect.poll(() => work.mock.calls.length).toBe(2);
    expect(onError.mock.calls).toEqual([[expect.objectContaining({ cause }), `${group}/v1 Cat`]]);
  });

  test("refuses a name with no group", async () => {
    const { crds } = await observe(cluster);
    await expect(crds.whileServed("cats", () => {})).rejects.toThrow("Give plural.group");
  });
});
