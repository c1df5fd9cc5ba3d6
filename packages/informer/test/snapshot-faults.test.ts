import { describe, expect, test } from "vitest";
import { ConfigMap, isList, isSnapshot, isStreamingList, isWatch, useCluster, widgetCrd } from "./support.ts";

const setUp = useCluster({ watchCache: false });
const isLaterPage = (request) => isList(request) && request.query.has("continue");

/** Makes the informer take a new snapshot. */
function expire(proxy) {
  proxy.intercept(isWatch, (exchange) => exchange.fail(410, { reason: "Expired", inStream: true }), { times: 1 });
  proxy.closeWatches();
}

describe.each([
  ["streaming", { streamingList: true }],
  ["JSON", { streamingList: false, pageSize: 2, protobuf: false }],
  ["paged", { streamingList: false, pageSize: 2 }],
])("with a %s list", (_, options) => {
  test("the first read is consistent, and objects are whole and frozen", async () => {
    const { cluster, proxy, namespace, create, follow } = await setUp();
    for (const name of "abc") await create(name);
    const { informer, events } = follow(options);
    await informer.ready();
    expect(events).toEqual(["add a=1", "add b=1", "add c=1"]);
    expect(informer.get(`${namespace}/b`)).toEqual(
      await cluster.request("GET", `/api/v1/namespaces/${namespace}/configmaps/b`),
    );
    expect(() => (informer.list()[0].data.value = "2")).toThrow(TypeError);
    const snapshots = proxy.requests.filter(isSnapshot);
    expect(snapshots.map(({ query }) => query.get("resourceVersion"))).toEqual(
      options.streamingList ? [null] : [null, null],
    );
  });

  test("after a compaction, only what was missed is told", async () => {
    const { cluster, proxy, create, update, remove, follow } = await setUp();
    for (const name of ["changed", "deleted", "recreated", "same"]) await create(name);
    const { events, sees, reaches, watching } = follow(options);
    await watching();
    proxy.refuse();
    await reaches("stale");
    events.length = 0;
    await update("changed", "2");
    await remove("deleted");
    await remove("recreated");
    await create("recreated", "2");
    await cluster.etcd.compact();
    proxy.heal();
    await sees("delete deleted=1", "update changed=2", "delete recreated=1", "add recreated=2");
    await reaches("live");
  });

  test("a snapshot that is cut halfway changes nothing", async () => {
    const { proxy, create, update, remove, follow } = await setUp();
    const big = "x".repeat(400_000);
    for (const name of "abcd") await create(name, name === "a" ? "1" : big);
    const { informer, events, reaches, watching } = follow({ ...options, pageSize: 500 });
    await watching();
    const before = informer.list();
    proxy.intercept(isSnapshot, (exchange) => exchange.forward({ resetAfterBytes: 700_000 }));
    expire(proxy);
    await reaches("stale");
    await update("a", "2");
    await remove("b");
    proxy.requests.length = events.length = 0;
    await expect.poll(() => proxy.requests.filter(isList).length).toBeGreaterThan(1);
    expect([events, informer.list(), informer.status.state]).toEqual([[], before, "stale"]);
    proxy.heal();
    await expect.poll(() => events.map((event) => event.slice(0, 10))).toEqual(["delete b=x", "update a=2"]);
  });

  test("selectors, metadata-only and dropping managedFields hold for the list and the watch", async () => {
    const { create, update, follow } = await setUp();
    await create("a", "1", { app: "web" });
    await create("b");
    const selected = follow({ ...options, labelSelector: { matchLabels: { app: "web" } }, managedFields: "drop" });
    const named = follow({ ...options, fieldSelector: "metadata.name=b", metadataOnly: true });
    await Promise.all([selected.informer.ready(), named.informer.ready()]);
    expect(selected.informer.list()[0].metadata).not.toHaveProperty("managedFields");
    expect(named.informer.list()).toMatchObject([{ kind: "PartialObjectMetadata", metadata: { managedFields: [{}] } }]);
    await update("b", "2", { app: "web" });
    await update("a", "2", { app: "db" });
    await selected.sees("add a=1", "add b=2", "delete a=1");
    await named.sees("add b=undefined", "update b=undefined");
    expect(selected.informer.list()[0].metadata).not.toHaveProperty("managedFields");
  });
});

test("an expired continue token never mixes two snapshots", async () => {
  const { cluster, proxy, create, remove, follow } = await setUp();
  for (const name of "abc") await create(name);
  const expireToken = async (exchange) => {
    await remove("a");
    await create("d");
    await cluster.etcd.compact();
    exchange.forward();
  };
  proxy.intercept(isLaterPage, (exchange) => void expireToken(exchange), { times: 1 });
  const { informer, events } = follow({ streamingList: false, pageSize: 2 });
  await informer.ready();
  expect(events).toEqual(["add b=1", "add c=1", "add d=1"]);
  expect(proxy.requests.filter(isList).map(({ query }) => query.get("limit"))).toEqual(["2", "2", null]);
});

test("empty pages do not end a list", async () => {
  const { proxy, create, follow } = await setUp();
  for (const name of "abc") await create(name);
  const emptyPage = ({ response, query }) => {
    response.end(JSON.stringify({ items: null, metadata: { continue: query.get("continue"), resourceVersion: "1" } }));
  };
  proxy.intercept(isLaterPage, emptyPage, { times: 2 });
  await follow({ streamingList: false, pageSize: 2 }).sees("add a=1", "add b=1", "add c=1");
});

test.each([
  ["is refused", (exchange) => exchange.fail(422, { reason: "Invalid" })],
  ["fails in the stream", (exchange) => exchange.fail(500, { inStream: true })],
  ["ends early", ({ response }) => response.end()],
  [
    "never ends its first part",
    (exchange) => {
      exchange.query.delete("allowWatchBookmarks");
      exchange.forward();
    },
  ],
  [
    "only trickles",
    ({ response }) => {
      const timer = setInterval(() => response.write('{"type":"ADDED","object":{"metadata":{"name":"ghost"}}}\n'), 20);
      response.on("close", () => clearInterval(timer));
    },
  ],
  ["gets no answer at all", () => {}],
])("a streaming list that %s gives way to a paged one", async (_, handle) => {
  const { proxy, create, follow } = await setUp();
  await create("a");
  proxy.intercept(isStreamingList, handle);
  const { informer, sees, states } = follow({ streamingList: true, streamingStallMs: 400 });
  await informer.ready();
  await create("b");
  await sees("add a=1", "add b=1");
  expect([states, proxy.requests.filter(isList).length]).toEqual([["live"], 1]);
});

test("a 403 names what is forbidden, and a grant ends it", async () => {
  const { account, namespace, create, follow } = await setUp({ user: true });
  await create("a");
  const { informer, sees, reaches } = follow();
  const message = expect.stringContaining(`Cannot list configmaps in namespace "${namespace}"`);
  await expect(informer.ready({ failFast: true })).rejects.toMatchObject({ code: "FORBIDDEN", message });
  await expect(informer.ready({ signal: AbortSignal.abort() })).rejects.toMatchObject({
    message,
    cause: { statusCode: 403 },
  });
  expect(informer.status).toMatchObject({ state: "syncing", error: { message } });

  const rule = { apiGroups: [""], resources: ["configmaps"] };
  await account.grant([{ ...rule, verbs: ["list"] }], { namespace });
  await reaches("stale");
  expect(informer.status.error.message).toContain("Cannot watch configmaps");
  await create("b");
  await account.grant([{ ...rule, verbs: ["watch"] }], { namespace });
  await sees("add a=1", "add b=1");
});

test("a CRD is followed as it is installed, deleted and installed again", async () => {
  const { cluster, namespace, follow } = await setUp();
  const add = (name) =>
    cluster.request("POST", `/apis/example.com/v1/namespaces/${namespace}/widgets`, {
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { name },
      data: { value: 1 },
    });
  const { informer, sees, reaches } = follow({}, { apiVersion: "example.com/v1", kind: "Widget" });
  const absent = { code: "UNKNOWN_KIND", message: expect.stringMatching(/Widget.*absent/) };
  await expect.poll(() => informer.status).toMatchObject({ state: "syncing", error: absent });
  await cluster.installCrd(widgetCrd);
  await add("a");
  await sees("add a=1");
  await cluster.request("DELETE", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com");
  await expect.poll(() => informer.status).toMatchObject({ state: "stale", error: absent });
  await cluster.installCrd(widgetCrd);
  await add("b");
  await sees("add a=1", "delete a=1", "add b=1");
  await reaches("live");
});

describe.each([
  ["a watch", isWatch, '{"type":"ADDED","object":{"a":'],
  ["a list", isList, '{"items":[{"a":'],
])("in %s", (_, matches, opening) => {
  test.each([
    ["an endless string", '"', "x", "LIMIT_EXCEEDED"],
    ["absurd nesting", "", "[".repeat(65_535) + "\n", "LIMIT_EXCEEDED"],
    ["text that is not JSON", '"hunter2"', "!\n", "BAD_RESPONSE"],
  ])("%s is refused, shown and got over", async (_, start, filler, code) => {
    const { proxy, create, follow } = await setUp();
    let sent = 0;
    const flood = ({ response }) => {
      const chunk = filler.repeat(65_536 / filler.length);
      const more = () => {
        do sent += chunk.length;
        while (response.write(chunk));
      };
      response.write(opening + start);
      response.on("drain", more);
      more();
    };
    proxy.intercept(matches, flood, { times: 1 });
    const errors = [];
    const { informer, sees } = follow({ streamingList: false });
    informer.onStatus(({ error }) => error && errors.push(error));
    await create("a");
    await expect.poll(() => errors).toMatchObject([{ code, message: expect.not.stringContaining("hunter2") }]);
    expect(sent).toBeLessThan(100 << 20);
    await sees("add a=1");
  });
});

test("when etcd is restored from a backup, the cache is rebuilt", async () => {
  const { cluster, create, update, follow } = await setUp();
  await create("a");
  const backup = await cluster.etcd.backup();
  await create("lost");
  for (let value = 2; value <= 150; value++) await update("a", String(value));
  const { events, sees, reaches, watching } = follow();
  await watching();
  events.length = 0;
  await cluster.halt();
  await backup.restore();
  await cluster.restart();
  await sees("delete lost=1", "update a=1");
  await reaches("live");
});

test("snapshots back off when each watch fails, also if it takes a while to", async () => {
  const { proxy, follow } = await setUp();
  const failedAt = [];
  proxy.intercept(isWatch, ({ response }) => {
    response.write("");
    setTimeout(() => {
      failedAt.push(performance.now());
      response.end('{"type":"ERROR","object":{"kind":"Status","code":410}}\n');
    }, 350);
  });
  follow({ streamingList: false, onError() {} });
  await expect.poll(() => proxy.requests.filter(isList).length).toBeGreaterThan(4);
  expect(proxy.requests.filter(isList)[4].at - failedAt[3]).toBeGreaterThanOrEqual(390);
});

test("a version that lies in the future is noticed also when no connection ever broke", async () => {
  const { proxy, create, follow } = await setUp();
  const fromTheFuture = '{"metadata":{"resourceVersion":"999999999"},"items":[]}';
  proxy.intercept(isList, ({ response }) => response.end(fromTheFuture), { times: 1 });
  await create("a");
  const { sees, states } = follow({ streamingList: false, watchTimeoutSeconds: 1 });
  await sees("add a=1");
  expect(states).toEqual(["live", "stale", "live"]);
});

test("a gateway that answers each page with the same one is an error, not an endless list", async () => {
  const { client, proxy, follow } = await setUp();
  proxy.intercept(isList, ({ response }) =>
    response.end('{"metadata":{"resourceVersion":"1","continue":"x"},"items":[]}'),
  );
  const signal = AbortSignal.timeout(10_000);
  const { informer } = follow({ streamingList: false, onError() {} });
  const reads = [informer.ready({ failFast: true, signal }), client.resource(ConfigMap).list({ signal })];
  expect(await Promise.all(reads.map((read) => read.catch(({ code }) => code)))).toEqual([
    "BAD_RESPONSE",
    "BAD_RESPONSE",
  ]);
});
