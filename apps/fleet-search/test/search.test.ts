import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { get as httpGet } from "node:http";
import { get as httpsGet } from "node:https";
import { connect as tcp } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { inParallel, kubernetesBinary, startCluster, startProcess, writeKubeconfig } from "@kubeloom/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { HUB_CRDS, SEARCH_PATH } from "../src/index.ts";
import { CLUSTERS, CONFIG_MAP, label, REGISTRIES, scene, SERVICE_ACCOUNT, useServers } from "./fleet.ts";

const servers = useServers();
const MAIN = ["--conditions=@kubeloom/source", join(import.meta.dirname, "../src/main.ts")];
const run = promisify(execFile);
const patch = (path, body) => servers.hub.request("PATCH", path, body);
const lists = (proxy) => proxy.requests.filter(({ isWatch, query }) => !isWatch || query.has("sendInitialEvents"));
const watched = (proxy) => proxy.watches.map(({ path }) => path.split("/").at(-1)).sort();

describe("following the hub", () => {
  test("a cluster that comes after its registry joins, and so does one made anew under an old name", async () => {
    const { add, join, registry, start } = await scene(servers);
    await Promise.all([add("a"), registry("all")]);
    const { found } = await start();
    await join("one");
    await expect.poll(() => found()).toEqual(["one/a"]);
    await servers.hub.request("DELETE", `${CLUSTERS}/one`);
    await expect.poll(() => found()).toEqual([]);
    await join("one");
    await expect.poll(() => found()).toEqual(["one/a"]);
  });

  test("labels and region are matched anew, and a deleted registry strands no cluster", async () => {
    const { add, join, registry, start } = await scene(servers);
    const fieldSelector = { matchExpressions: [{ key: "region", operator: "NotIn", values: ["south"] }] };
    await Promise.all([add("a"), join("one"), join("two", servers.member, { env: "prod" })]);
    await registry("prod", { targetCluster: { labelSelector: { matchLabels: { env: "prod" } }, fieldSelector } });
    const { found } = await start();
    await expect.poll(() => found()).toEqual(["two/a"]);
    await patch(`${CLUSTERS}/one`, { metadata: { labels: { env: "prod" } } });
    await patch(`${CLUSTERS}/two`, { spec: { region: "south" } });
    await expect.poll(() => found()).toEqual(["one/a"]);
    await servers.hub.request("DELETE", `${REGISTRIES}/prod`);
    await expect.poll(() => found()).toEqual([]);
  });

  test("a resource is watched only while a registry names it, and the others are not listed again", async () => {
    const { namespace, join, registry, start } = await scene(servers);
    const proxy = await servers.member.proxy();
    const selectors = (...kinds) => ({
      resourceSelectors: kinds.map((kind) => ({ apiVersion: "v1", kind, namespace })),
    });
    await Promise.all([
      join("one", proxy),
      registry("a", selectors("ConfigMap", "Service")),
      registry("b", selectors("ConfigMap", "Pod")),
    ]);
    const { json } = await start();
    await expect.poll(() => watched(proxy)).toEqual(["configmaps", "pods", "services"]);
    await expect.poll(async () => (await json("clusters")).items[0].state).toBe("live");
    proxy.requests.length = 0;
    await patch(`${REGISTRIES}/a`, { spec: selectors("ConfigMap") });
    await expect.poll(() => watched(proxy)).toEqual(["configmaps", "pods"]);
    await servers.hub.request("DELETE", `${REGISTRIES}/b`);
    await expect.poll(() => watched(proxy)).toEqual(["configmaps"]);
    expect(lists(proxy)).toEqual([]);
  });

  test("dead, forbidden and misconfigured members delay nobody, and answers and status name them", async () => {
    const { add, join, registry, condition, start } = await scene(servers);
    const silent = await servers.member.proxy();
    silent.silence();
    const denied = await servers.member.createUser();
    await Promise.all([add("a"), join("dead", silent), join("denied", denied), join("good")]);
    await Promise.all([join("keyless"), join("wrong", { ...servers.member, ca: "not a certificate" })]);
    await servers.hub.request("DELETE", "/api/v1/namespaces/default/secrets/cluster-keyless");
    await registry("all");
    const { found, get } = await start();
    await expect.poll(() => found()).toEqual(["good/a"]);
    const warning = async () => (await get("cache/api/v1/configmaps")).headers.get("warning");
    await expect.poll(warning).toBe('299 - "Results are missing for: dead, denied, keyless, wrong"');
    expect((await (await get("cache/api/v1/configmaps")).json()).failures).toContainEqual(
      expect.objectContaining({ cluster: "dead", state: "missing" }),
    );
    await expect
      .poll(() => condition("all"))
      .toMatchObject({
        status: "False",
        reason: "Failed",
        message: expect.stringMatching(
          /^1 of 5 .*denied, v1 ConfigMap: .*forbidden.*keyless: Secret .* does not exist.*wrong/s,
        ),
      });
  });

  test("a change of Ready alone stops and starts a cluster", async () => {
    const { add, join, registry, condition, start } = await scene(servers);
    await Promise.all([add("a"), join("one"), registry("all")]);
    const { found, json } = await start();
    await expect.poll(() => condition("all")).toMatchObject({ status: "True", observedGeneration: 1 });
    const ready = (status) => patch(`${CLUSTERS}/one/status`, { status: { conditions: [{ type: "Ready", status }] } });
    await ready("False");
    await expect
      .poll(() => json("cache/api/v1/configmaps"))
      .toMatchObject({
        items: [],
        failures: [{ cluster: "one", state: "missing", message: expect.stringContaining("Ready") }],
      });
    await ready("True");
    await expect.poll(() => found()).toEqual(["one/a"]);
  });

  test("deletions on the hub that its watches missed take effect", async () => {
    const { add, join, registry, start } = await scene(servers);
    const proxy = await servers.hub.proxy();
    await Promise.all([add("a"), join("one"), join("two"), join("three")]);
    await registry("a", { targetCluster: { exclude: ["three"] } });
    await registry("b", { targetCluster: { clusterNames: ["three"] } });
    const { found, json } = await start({ kubeconfig: proxy.kubeconfig });
    await expect.poll(() => found()).toHaveLength(3);
    proxy.refuse();
    await expect.poll(() => json("clusters")).toHaveProperty("hubError");
    await servers.hub.request("DELETE", `${CLUSTERS}/two`);
    await servers.hub.request("DELETE", `${REGISTRIES}/b`);
    proxy.heal();
    proxy.intercept(
      ({ isWatch, query }) => isWatch && !query.has("sendInitialEvents"),
      (exchange) => exchange.fail(410, { inStream: true }),
    );
    await expect.poll(() => found()).toEqual(["one/a"]);
  });

  test("it converges when clusters and registries change all at once", async () => {
    const { add, join, registry, start } = await scene(servers);
    await add("a");
    const { found } = await start();
    await inParallel(Array(12).keys(), async (at) => {
      await Promise.all([join(`c${at}`), registry(`r${at}`, { targetCluster: { clusterNames: [`c${at}`] } })]);
      if (at % 3 > 0) await servers.hub.request("DELETE", at % 3 === 1 ? `${CLUSTERS}/c${at}` : `${REGISTRIES}/r${at}`);
    });
    await expect.poll(() => found()).toEqual(["c0/a", "c3/a", "c6/a", "c9/a"]);
  });

  test("a kind that only a member gets, and later, is found", async () => {
    const { join, registry, condition, start } = await scene(servers);
    const type = { apiVersion: "example.com/v1", kind: "Widget" };
    await Promise.all([join("one"), registry("widgets", { resourceSelectors: [type] })]);
    const { found } = await start();
    await expect
      .poll(async () => (await condition("widgets"))?.message)
      .toContain("does not serve example.com/v1 Widget");
    const version = { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } };
    await servers.member.installCrd({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "widgets.example.com" },
      spec: {
        group: "example.com",
        scope: "Cluster",
        names: { kind: "Widget", plural: "widgets" },
        versions: [version],
      },
    });
    await servers.member.request("POST", "/apis/example.com/v1/widgets", { ...type, metadata: { name: "w" } });
    await expect.poll(() => found("cache/apis/example.com/v1/widgets")).toEqual(["one/w"]);
    await expect.poll(() => condition("widgets")).toMatchObject({ status: "True" });
  });

  test("a selector's namespace limits what is read, and a search starts no watch", async () => {
    const { namespace, add, join, registry, start } = await scene(servers);
    const user = await servers.member.createUser([{ apiGroups: [""], resources: ["*"], verbs: ["list", "watch"] }], {
      namespace,
    });
    const proxy = await servers.member.proxy({ token: user.token });
    await Promise.all([add("a"), join("one", proxy), registry("all")]);
    const { found, json } = await start();
    await expect.poll(() => found()).toEqual(["one/a"]);
    proxy.requests.length = 0;
    expect(await json("cache/api/v1/pods")).toEqual({ apiVersion: "v1", kind: "PodList", metadata: {}, items: [] });
    expect(await json("cache/api/v1/bogus")).toMatchObject({ code: 400 });
    await add("b");
    await expect.poll(() => found()).toEqual(["one/a", "one/b"]);
    expect(lists(proxy)).toEqual([]);
  });

  test("a new token and a new endpoint take effect, and stopping closes every connection", async () => {
    const { add, join, registry, start } = await scene(servers);
    const [first, second] = [await servers.member.proxy(), await servers.member.proxy()];
    await Promise.all([add("a"), join("one", { url: first.url, ca: first.ca, token: "expired" }), registry("all")]);
    const { found, json, stop } = await start();
    await expect.poll(async () => (await json("clusters")).items[0].message).toContain("401");
    await join("one", first);
    await expect.poll(() => found()).toEqual(["one/a"]);
    await join("one", second);
    await expect.poll(() => [first.connections, watched(second)]).toEqual([0, ["configmaps"]]);
    await stop();
    await expect.poll(() => second.connections).toBe(0);
  });
});

describe("the search API", () => {
  test("has Karmada's paths and shapes, for kubectl too, and filters, orders and pages", async () => {
    const { namespace, add, join, registry, start, configMaps } = await scene(servers);
    await Promise.all([add("web-1", { app: "web" }), add("web-2", { app: "web" }, { data: { on: "yes" } }), add("db")]);
    await Promise.all([join("one"), join("two")]);
    await registry("all", {
      resourceSelectors: [
        { ...CONFIG_MAP, namespace },
        { apiVersion: "v1", kind: "Namespace", namespace },
      ],
    });
    const { url, found, json, get } = await start();
    await expect.poll(() => found()).toHaveLength(6);
    await expect
      .poll(() => found(`cache/api/v1/namespaces/${namespace}`))
      .toEqual([`one/${namespace}`, `two/${namespace}`]);
    const flags = [
      "--kubeconfig",
      "/dev/null",
      "--server",
      url,
      "get",
      "--raw",
      `${SEARCH_PATH}/cache${configMaps}/db`,
    ];
    const list = JSON.parse((await run(await kubernetesBinary("kubectl"), flags)).stdout);
    expect({ ...list, items: list.items.map(label) }).toEqual({
      apiVersion: "v1",
      kind: "ConfigMapList",
      metadata: {},
      items: ["one/db", "two/db"],
    });
    const search = (query) => found(`cache/api/v1/configmaps?${query}`);
    expect(await found(`cache${configMaps}/nothing`)).toEqual([]);
    expect(await search("labelSelector=app!%3Dweb")).toEqual(["one/db", "two/db"]);
    expect(await search("fieldSelector=data.on%3Dyes&cluster=two")).toEqual(["two/web-2"]);
    expect(await search("nameContains=EB-&orderBy=-name")).toEqual([
      "two/web-2",
      "one/web-2",
      "two/web-1",
      "one/web-1",
    ]);
    expect(await found("objects?kind=ConfigMap&kind=v1/Namespace&name=default")).toEqual([
      "one/default",
      "two/default",
    ]);
    const yaml = await (await get("objects?name=web-2&cluster=one&output=yaml")).text();
    expect(parse(yaml, { version: "1.1" }).data).toEqual({ on: "yes" });

    const page = await json("cache/api/v1/configmaps?limit=2");
    expect(page.items.map(label)).toEqual(["one/db", "one/web-1"]);
    await Promise.all([servers.member.request("DELETE", `${configMaps}/web-1`), add("api")]);
    await expect.poll(() => search("cluster=two")).toEqual(["two/api", "two/db", "two/web-2"]);
    await expect.poll(() => search("cluster=one")).toEqual(["one/api", "one/db", "one/web-2"]);
    const rest = await json(`cache/api/v1/configmaps?limit=4&continue=${page.metadata.continue}`);
    expect([rest.metadata, rest.items.map(label)]).toEqual([{}, ["one/web-2", "two/api", "two/db", "two/web-2"]]);
  });

  test("a bad query gets a 400 Status that names the cause", async () => {
    const { json, url } = await (await scene(servers)).start();
    for (const [path, cause] of Object.entries({
      "cache/api/v1/pods?labelSelector=a%20b": "label selector",
      "cache/api/v1/pods?fieldSelector=a": "field selector",
      "cache/api/v1/pods?limit=-1": "limit",
      "cache/api/v1/pods?limit=1&limit=2": "more than once",
      "cache/api/v1/pods?orderBy=size": "orderBy",
      "cache/api/v1/pods?continue=x": "continue",
      "cache/api/v1/pods?clusters=one": '"clusters"',
      "cache/api/v1/pods?cluster=nowhere": '"nowhere"',
      "cache/api/v1/pods?watch=true&resourceVersion=7": "resourceVersion",
      "cache/api/v1/namespaces/a/pods/b/log": '"log"',
      "cache/api/v1/namespaces/a/nodes": "no namespaces",
      "cache/api/v1/pods/%zz": "escape",
      "cache/apis/a%2Fb/v1/things": "path",
      "cache/version": "path",
      "objects?kind=Nothing": '"Nothing"',
    })) {
      expect(await json(path), path).toMatchObject({
        kind: "Status",
        code: 400,
        reason: "BadRequest",
        message: expect.stringContaining(cause),
      });
    }
    expect((await fetch(`${url}${SEARCH_PATH}/objects`, { method: "POST" })).status).toBe(405);
  });

  test("a watch follows its filter, and tells of clusters that go stale and leave", async () => {
    const { add, join, registry, start, configMaps } = await scene(servers);
    const proxy = await servers.member.proxy();
    await Promise.all([add("a", { app: "web" }), add("b"), join("one", proxy), registry("all")]);
    const { found, get } = await start();
    await expect.poll(() => found()).toHaveLength(2);
    const response = await get("cache/api/v1/configmaps?watch=true&labelSelector=app&allowWatchBookmarks=true");
    let received = "";
    void response.body
      .pipeTo(new WritableStream({ write: (chunk) => void (received += Buffer.from(chunk)) }))
      .catch(() => {});
    const events = () =>
      received
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line));
    const changes = () =>
      events().flatMap(({ type, object }) => (type === "BOOKMARK" ? [] : `${type} ${label(object)}`));
    await servers.member.request("PATCH", `${configMaps}/b`, { metadata: { labels: { app: "db" } } });
    await servers.member.request("PATCH", `${configMaps}/b`, { data: { a: "1" } });
    await servers.member.request("PATCH", `${configMaps}/a`, { metadata: { labels: null } });
    await expect.poll(changes).toEqual(["ADDED one/a", "ADDED one/b", "MODIFIED one/b", "DELETED one/a"]);
    proxy.refuse();
    await expect.poll(() => events().at(-1).object.failures).toMatchObject([{ cluster: "one", state: "stale" }]);
    expect(await found()).toHaveLength(2);
    await servers.hub.request("DELETE", `${CLUSTERS}/one`);
    await expect.poll(() => changes().at(-1)).toBe("DELETED one/b");
  });

  test("while many clusters join, each answer is whole or says that it is not", async () => {
    const { add, join, registry, start } = await scene(servers);
    await inParallel(Array(400).keys(), (at) => add(`m${at}`));
    await inParallel(Array(40).keys(), (at) => join(`c${at}`));
    await registry("all");
    const { json } = await start();
    for (let whole = 0; whole < 40;) {
      const { items, failures = [] } = await json("objects?name=m99");
      const accounted = [...items.map((item) => label(item).split("/")[0]), ...failures.map(({ cluster }) => cluster)];
      expect(new Set(accounted).size).toBe(40);
      whole = items.length;
    }
  });

  test("a long answer arrives whole, and a client that reads nothing is dropped", async () => {
    const { add, join, registry, start } = await scene(servers);
    await inParallel(Array(8).keys(), (at) => add(`big-${at}`, {}, { data: { a: "x".repeat(900_000) } }));
    await Promise.all([join("one"), join("two"), join("three"), registry("all")]);
    const patient = await start();
    await expect.poll(() => patient.found()).toHaveLength(24);
    const { url, json } = await start({ slowClientMs: 100 });
    await expect
      .poll(async () => (await json("clusters")).items.map(({ state }) => state))
      .toEqual(["live", "live", "live"]);
    const socket = tcp(Number(new URL(url).port), "127.0.0.1")
      .on("error", () => {})
      .pause();
    socket.write(`GET ${SEARCH_PATH}/objects?watch=true HTTP/1.1\r\nHost: localhost\r\n\r\n`);
    // Only a write shows a paused socket that its peer has gone.
    await expect.poll(() => socket.destroyed || !socket.write("\r\n")).toBe(true);
  });
});

describe("safety", () => {
  test("a Secret's values are neither served nor searchable", async () => {
    const { namespace, join, registry, start } = await scene(servers);
    const annotations = {
      "kubectl.kubernetes.io/last-applied-configuration": "older-value",
      copy: "is hunter2",
      team: "blue",
    };
    await servers.member.request("POST", `/api/v1/namespaces/${namespace}/secrets`, {
      metadata: { name: "s", annotations },
      stringData: { key: "hunter2" },
    });
    await Promise.all([
      join("one"),
      registry("all", { resourceSelectors: [{ apiVersion: "v1", kind: "Secret", namespace }] }),
    ]);
    const { found, get } = await start();
    await expect.poll(() => found("cache/api/v1/secrets")).toEqual(["one/s"]);
    const served = await (await get("cache/api/v1/secrets")).text();
    expect(served).toContain('"team":"blue"');
    expect(served).not.toMatch(/hunter2|aHVudGVyMg|older-value/);
    expect(await found("cache/api/v1/secrets?fieldSelector=data.key!%3D")).toEqual([]);
  });

  test("on loopback the Host header is checked, and another address needs TLS", async () => {
    const { start } = await scene(servers);
    const { url } = await start();
    const statusFor = async (host) =>
      (await once(httpGet(url, { headers: { host } }), "response"))[0].resume().statusCode;
    expect(await Promise.all(["localhost:1", "[::1]:80", "127.0.0.1.example", "fleet.example"].map(statusFor))).toEqual(
      [200, 200, 403, 403],
    );
    await expect(start({ host: "0.0.0.0" })).rejects.toThrow("--tls-cert-file");
  });

  test("with TLS each caller is authorised on the hub", async () => {
    const { hub } = servers;
    const { url } = await (await scene(servers)).start({ tls: await hub.authority.issue({ name: "search" }) });
    const allowed = await hub.createUser([{ apiGroups: ["search.karmada.io"], resources: ["search"], verbs: ["get"] }]);
    const ask = async (token) => {
      const headers = token ? { authorization: `Bearer ${token}` } : {};
      const [response] = await once(httpsGet(`${url}${SEARCH_PATH}/clusters`, { ca: hub.ca, headers }), "response");
      return JSON.parse(await text(response)).reason ?? "OK";
    };
    const tokens = [undefined, "invented", (await hub.createUser()).token, allowed.token];
    expect(await Promise.all(tokens.map(ask))).toEqual(["Unauthorized", "Unauthorized", "Forbidden", "OK"]);
  });
});

describe("the command", () => {
  test("searches a kubeconfig's contexts with no hub, despite a broken one, and ends at SIGTERM", async () => {
    const { hub, member } = servers;
    await member.request("POST", "/api/v1/namespaces/default/serviceaccounts", { metadata: { name: "only-here" } });
    const path = await writeKubeconfig(join(hub.directory, "many"), { "arn:aws/a|b": member, other: hub, broken: hub });
    const edited = (await readFile(path, "utf8")).replace("cluster: broken", "cluster: gone");
    await writeFile(path, `\uFEFF${edited.replaceAll("\n", "\r\n")}`);
    const kinds = `${SERVICE_ACCOUNT.apiVersion}/${SERVICE_ACCOUNT.kind}`;
    const child = startProcess(process.execPath, [
      ...MAIN,
      "--contexts",
      "--kubeconfig",
      path,
      "--kinds",
      kinds,
      "--port",
      "0",
    ]);
    onTestFinished(() => child.stop());
    await child.until(() => child.output().includes("Searching at"));
    const url = `${/Searching at (\S+)/.exec(child.output())[1]}${SEARCH_PATH}/cache/api/v1/serviceaccounts?name=only-here`;
    await expect
      .poll(async () => (await fetch(url)).json())
      .toMatchObject({
        items: [{ metadata: { annotations: { "resource.karmada.io/cached-from-cluster": "arn:aws/a|b" } } }],
        failures: [{ cluster: "broken", message: expect.stringContaining('no cluster "gone"') }],
      });
    expect(await child.stop("SIGTERM")).toBe(0);
  });

  test("prints only the CRDs that the hub is known to lack", async () => {
    await using hub = await startCluster({ etcd: servers.hub.etcd });
    const printed = async () => {
      const { stdout } = await run(process.execPath, [...MAIN, "crds", "--kubeconfig", hub.kubeconfig]);
      return parseAllDocuments(stdout).map((document) => document.toJS());
    };
    const [clusters, registries] = HUB_CRDS;
    expect(await printed()).toEqual([clusters, registries]);
    await hub.installCrd(clusters);
    await expect.poll(printed).toEqual([registries]);

    // An aggregated API whose server is down. Its Service does not exist, so nothing is dialled.
    await hub.request("POST", "/apis/apiregistration.k8s.io/v1/apiservices", {
      metadata: { name: "v1alpha1.search.karmada.io" },
      spec: {
        group: "search.karmada.io",
        version: "v1alpha1",
        groupPriorityMinimum: 2000,
        versionPriority: 10,
        service: { namespace: "default", name: "absent" },
      },
    });
    await expect
      .poll(() => printed().catch((error) => error))
      .toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("is not answering") });
  });

  test("says in one line when a hub lacks the CRDs or a flag is bad", async () => {
    for (const [cause, ...flags] of [
      ["fleet-search crds", "--kubeconfig", servers.member.kubeconfig, "--port", "0"],
      ["v1/Pod", "--contexts", "--kinds", "pods"],
      ["fleet-search: unknown option '--prot'", "--prot", "0"],
      ["fleet-search: unknown option '--prot'", "crds", "--prot"],
      ["--port", "--port"],
      ["--namespace", "--namespace", "--leader-elect"],
      ["repeat --context NAME", "--contexts", "eu"],
    ]) {
      const { code, stderr } = await run(process.execPath, [...MAIN, ...flags]).catch((error) => error);
      expect([code, stderr.split("\n")]).toEqual([1, [expect.stringContaining(cause), ""]]);
    }
  });
});
