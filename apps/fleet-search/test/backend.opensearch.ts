import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { inParallel, listenOnLoopback, startOpenSearch, type OpenSearch } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CLUSTERS, CONFIG_MAP, REGISTRIES, scene, SERVICE_ACCOUNT, useServers } from "./fleet.ts";

const servers = useServers();
let opensearch: OpenSearch;
beforeAll(async () => void (opensearch = await startOpenSearch()));
afterAll(() => opensearch?.stop());

/** A scene whose registries write through a relay, which counts the writes and can play dead. */
async function backendScene() {
  const base = await scene(servers);
  const relay = { down: false, held: Promise.resolve(), written: [], authorization: undefined };
  const pass = async (request, response) => {
    if (relay.down) return request.socket.destroy();
    const body = await text(request);
    await relay.held;
    relay.authorization = request.headers.authorization;
    if (request.url.includes("_bulk"))
      relay.written.push(...Array.from(body.matchAll(/"metadata":\{"name":"(.+?)"/g), (match) => match[1]));
    const headers = body ? { "content-type": request.headers["content-type"] } : {};
    const answer = await fetch(opensearch.url + request.url, {
      method: request.method,
      headers,
      body: body || undefined,
    });
    response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  };
  const server = createServer((request, response) => void pass(request, response).catch(() => response.destroy()));
  const address = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onTestFinished(() => server.close().closeAllConnections());
  const search = async (...filter) => {
    await opensearch.request("POST", "/kubernetes-*/_refresh");
    const query = { bool: { filter: [{ term: { "metadata.namespace.keyword": base.namespace } }, ...filter] } };
    return (
      await opensearch.request("POST", "/kubernetes-*/_search", { size: 2000, query, sort: [{ created: "asc" }] })
    ).hits.hits;
  };
  const documents = async (...filter) =>
    (await search(...filter)).map(({ _source }) => `${_source.cluster}/${_source.metadata.name}`).sort();
  const backendStore = { openSearch: { addresses: [address] } };
  return { ...base, relay, address, search, documents, backendStore };
}

test("documents are searchable by cluster and label, are written once, and go with their object, resource or cluster", async () => {
  const { namespace, add, join, registry, condition, start, configMaps, relay, search, documents, backendStore } =
    await backendScene();
  const { hub, member } = servers;
  await Promise.all([add("a", { app: "web", "app.kubernetes.io/name": "shop" }), add("b"), join("one"), join("two")]);
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "hunter2" };
  await member.request("POST", `/api/v1/namespaces/${namespace}/secrets`, {
    metadata: { name: "s", annotations },
    stringData: { key: "hunter2" },
  });
  await member.request("POST", `/api/v1/namespaces/${namespace}/serviceaccounts`, {
    metadata: { name: "memory-only" },
  });
  await registry("first", { backendStore });
  await registry("second", {
    backendStore,
    resourceSelectors: [
      { ...CONFIG_MAP, namespace },
      { apiVersion: "v1", kind: "Secret", namespace },
    ],
  });
  await registry("third", { resourceSelectors: [{ ...SERVICE_ACCOUNT, namespace }] });
  await start();
  await expect.poll(() => documents()).toEqual(["one/a", "one/b", "one/s", "two/a", "two/b", "two/s"]);
  await expect.poll(() => condition("first", "BackendSynced")).toMatchObject({ status: "True" });
  expect(relay.written).toHaveLength(6);
  expect(JSON.stringify(await search())).not.toMatch(/hunter2|aHVudGVyMg/);
  expect(await documents({ term: { cluster: "two" } }, { term: { labels: "app.kubernetes.io/name=shop" } })).toEqual([
    "two/a",
  ]);

  await member.request("PATCH", `${configMaps}/a`, { metadata: { labels: { app: "db" } } });
  await expect.poll(() => documents({ term: { labels: "app=db" } })).toEqual(["one/a", "two/a"]);
  await member.request("DELETE", `${configMaps}/b`);
  await hub.request("DELETE", `${REGISTRIES}/second`);
  await hub.request("DELETE", `${CLUSTERS}/two`);
  await expect.poll(() => documents()).toEqual(["one/a"]);
  await hub.request("PATCH", `${REGISTRIES}/first`, { spec: { backendStore: null } });
  await expect.poll(() => documents()).toEqual([]);
  await expect.poll(() => condition("first", "BackendSynced")).toBeUndefined();
});

test("nothing is lost while OpenSearch is down, at the start or later, and a new password is used", async () => {
  const { namespace, add, join, registry, condition, start, configMaps, relay, address, documents } =
    await backendScene();
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  await servers.hub.request("POST", secrets, {
    metadata: { name: "login" },
    stringData: { username: "u", password: "first" },
  });
  const openSearch = { addresses: [address], secretRef: { namespace, name: "login" } };
  await Promise.all([add("a"), join("one"), registry("all", { backendStore: { openSearch } })]);
  relay.down = true;
  const { found } = await start();
  await expect.poll(() => condition("all", "BackendSynced")).toMatchObject({ status: "False", reason: "Failed" });
  await expect.poll(() => found()).toEqual(["one/a"]);
  relay.down = false;
  await expect.poll(() => documents()).toEqual(["one/a"]);
  await expect.poll(() => condition("all", "BackendSynced")).toMatchObject({ status: "True" });
  relay.down = true;
  await servers.hub.request("PATCH", `${secrets}/login`, { stringData: { password: "second" } });
  await Promise.all([servers.member.request("DELETE", `${configMaps}/a`), add("b")]);
  await expect.poll(() => condition("all", "BackendSynced")).toMatchObject({ reason: "Failed" });
  relay.down = false;
  await expect.poll(() => documents()).toEqual(["one/b"]);
  expect(relay.authorization).toBe(`Basic ${btoa("u:second")}`);
});

test("what went while no replica ran is removed, and an unreachable member keeps its documents", async () => {
  const { add, join, registry, start, configMaps, relay, documents, backendStore, namespace } = await backendScene();
  const proxy = await servers.member.proxy();
  await Promise.all([
    add("a"),
    add("b"),
    join("one"),
    join("two"),
    join("dead", proxy),
    registry("all", { backendStore }),
  ]);
  let replica = await start();
  await expect.poll(() => documents()).toHaveLength(6);
  await replica.stop();
  proxy.refuse();
  await Promise.all([
    servers.member.request("DELETE", `${configMaps}/b`),
    servers.hub.request("DELETE", `${CLUSTERS}/two`),
  ]);
  relay.written.length = 0;
  replica = await start();
  await expect.poll(() => documents()).toEqual(["dead/a", "dead/b", "one/a"]);
  expect(relay.written).toEqual([]);
  await replica.stop();
  await servers.hub.request("DELETE", `${REGISTRIES}/all`);
  const foreign = { owner: "another fleet", cluster: "one", metadata: { namespace, name: "theirs" } };
  await opensearch.request("PUT", "/kubernetes-configmap/_doc/theirs", foreign);
  await start();
  await expect.poll(() => documents()).toEqual(["one/theirs"]);
  await expect.poll(() => servers.hub.request("GET", `${configMaps}/fleet-search-backends`)).not.toHaveProperty("data");
});

test("items that fail within a bulk request are retried, and a deleted index is filled again", async () => {
  const { namespace, add, join, registry, condition, start, documents, backendStore } = await backendScene();
  const resourceSelectors = [CONFIG_MAP, SERVICE_ACCOUNT].map((type) => ({ ...type, namespace }));
  await Promise.all([add("a"), join("one"), registry("all", { backendStore, resourceSelectors })]);
  await start();
  await expect.poll(() => documents()).toEqual(["one/a"]);
  const block = (write) =>
    opensearch.request("PUT", "/kubernetes-configmap/_settings", { index: { blocks: { write } } });
  await block(true);
  await add("b");
  await servers.member.request("POST", `/api/v1/namespaces/${namespace}/serviceaccounts`, { metadata: { name: "c" } });
  await expect.poll(async () => (await condition("all", "BackendSynced")).message).toContain("cluster_block_exception");
  await expect.poll(() => documents()).toEqual(["one/a", "one/c"]);
  await block(false);
  await expect.poll(() => documents()).toEqual(["one/a", "one/b", "one/c"]);
  await opensearch.request("DELETE", "/kubernetes-configmap");
  await add("d");
  await expect.poll(() => documents()).toEqual(["one/a", "one/b", "one/c", "one/d"]);
});

test("more changes at once than the buffer holds all arrive", async () => {
  const { add, join, registry, start, backendStore, namespace, configMaps, relay } = await backendScene();
  await inParallel(Array(350).keys(), (at) => add(`m${at}`));
  await inParallel(Array(32).keys(), (at) => join(`c${at}`));
  await registry("all", { backendStore });
  const { found } = await start();
  const count = async () => {
    await opensearch.request("POST", "/kubernetes-*/_refresh");
    return (
      await opensearch.request("POST", "/kubernetes-*/_count", {
        query: { term: { "metadata.namespace.keyword": namespace } },
      })
    ).count;
  };
  await expect.poll(count, { interval: 500, timeout: 50_000 }).toBe(11_200);
  const { promise, resolve } = Promise.withResolvers();
  relay.held = promise;
  await servers.member.request("DELETE", configMaps);
  await expect.poll(() => found("objects?limit=1")).toEqual([]);
  resolve();
  await expect.poll(count, { interval: 500, timeout: 50_000 }).toBe(0);
}, 120_000);

test("with leader election all replicas serve, one writes, and another takes over", async () => {
  const { add, join, registry, start, relay, documents, backendStore } = await backendScene();
  await Promise.all([add("a"), join("one"), registry("all", { backendStore })]);
  const leader = await start({ leaderElect: true });
  await expect.poll(() => documents()).toEqual(["one/a"]);
  const follower = await start({ leaderElect: true });
  await expect.poll(() => follower.found()).toEqual(["one/a"]);
  await add("b");
  await expect.poll(() => follower.found()).toHaveLength(2);
  await expect.poll(() => documents()).toHaveLength(2);
  await leader.stop();
  await add("c");
  await expect.poll(() => documents()).toHaveLength(3);
  expect(relay.written).toEqual(["a", "b", "c"]);
});
