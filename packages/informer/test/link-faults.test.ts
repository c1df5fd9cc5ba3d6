import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@kubeloom/client";
import { listenOnLoopback, startProcess } from "@kubeloom/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { createInformer } from "../src/index.ts";
import { isList, isSnapshot, isStreamingList, isWatch, useCluster } from "./support.ts";

// With no watch cache, a restart of the server keeps the history.
const setUp = useCluster({ watchCache: false });

describe.each([
  ["HTTP/2", {}],
  ["HTTP/1.1", { http1: true }],
])("over %s", (_, proxyOptions) => {
  test("a reset is shown, and the watch resumes with no new list", async () => {
    const { proxy, create, follow } = await setUp({ proxy: proxyOptions });
    await create("a");
    const { informer, sees, reaches, watching } = follow();
    await watching();
    proxy.requests.length = 0;
    proxy.refuse();
    await reaches("stale");
    expect(informer.status).toMatchObject({ error: { code: "CONNECTION_FAILED" }, since: expect.any(Date) });
    await create("b");
    proxy.heal();
    await sees("add a=1", "add b=1");
    await reaches("live");
    expect(informer.status.error).toBeUndefined();
    expect(proxy.requests.filter(isSnapshot)).toEqual([]);
  });

  test("a reset halfway through an event resumes from the last whole one", async () => {
    const { proxy, create, follow } = await setUp({ proxy: proxyOptions });
    proxy.intercept(isWatch, (exchange) => exchange.forward({ resetAfterBytes: 2000 }), { times: 1 });
    const { sees, states, watching } = follow({ streamingList: false });
    await watching();
    await create("a");
    await create("b", "é".repeat(2000));
    await sees("add a=1", `add b=${"é".repeat(2000)}`);
    expect(states).toContain("stale");
    expect(proxy.requests.filter(isSnapshot)).toHaveLength(1);
  });

  test("100 clean closes cause no callback, no gap and no new socket", async () => {
    const { proxy, create, update, follow } = await setUp({ proxy: proxyOptions });
    await create("a", "0");
    const { events, states, watching } = follow();
    await watching();
    for (let round = 1; round <= 100; round++) {
      proxy.closeWatches();
      await update("a", String(round));
      await expect.poll(() => events.length, { interval: 1 }).toBe(round + 1);
    }
    expect(events.slice(1)).toEqual(Array.from({ length: 100 }, (_, at) => `update a=${at + 1}`));
    expect(states).toEqual(["live"]);
    expect(proxy.requests.filter(isSnapshot)).toHaveLength(1);
    expect(proxy.connections).toBeLessThanOrEqual(2);
  });

  test.each(["listing", "backing off", "watching"])(
    "after a stop while %s, the process exits by itself",
    async (moment) => {
      const { proxy, namespace } = await setUp({ proxy: proxyOptions });
      if (moment === "listing") proxy.intercept(isSnapshot, () => {});
      if (moment === "backing off")
        proxy.intercept(isSnapshot, (exchange) => exchange.fail(429, { retryAfterSeconds: 200 }));
      const program = `
      import { connect } from "@kubeloom/client";
      import { createInformer } from "@kubeloom/informer";
      const informer = createInformer(await connect(), { apiVersion: "v1", kind: "ConfigMap" }, { namespace: "${namespace}", resyncMs: 50 });
      informer.subscribe(() => {});
      informer.ready().catch(() => {});
      process.once("SIGUSR2", async () => {
        await informer.stop();
        informer.onStatus(() => console.log("called back"));
        console.log(informer.status.state);
      });`;
      await using child = startProcess(
        process.execPath,
        ["--conditions=@kubeloom/source", "--input-type=module", "-e", program],
        {
          cwd: import.meta.dirname,
          env: { ...process.env, KUBECONFIG: proxy.kubeconfig },
        },
      );
      await child.until(() => proxy.requests.some(isSnapshot) && (moment !== "watching" || proxy.watches.length > 0));
      await sleep(100);
      process.kill(child.pid, "SIGUSR2");
      expect(await child.exited).toBe(0);
      expect(child.output()).toMatch(/stopped\n$/);
    },
  );
});

test("a server that is down at the start, and restarts later, is followed throughout", async () => {
  const { cluster, create, follow } = await setUp();
  await create("a");
  await cluster.halt();
  const { informer, sees, reaches } = follow();
  await expect.poll(() => informer.status).toMatchObject({ state: "syncing", error: { code: "CONNECTION_FAILED" } });
  expect(() => informer.list()).toThrow(expect.objectContaining({ code: "NOT_SYNCED" }));
  await expect(informer.ready({ signal: AbortSignal.timeout(1) })).rejects.toMatchObject({
    cause: { code: "CONNECTION_FAILED" },
  });
  await cluster.restart();
  await sees("add a=1");
  await cluster.halt();
  await reaches("stale");
  await cluster.restart();
  await create("b");
  await sees("add a=1", "add b=1");
});

test("with the default limits, a silent link is stale within 15 s over either protocol, and then current", async () => {
  const silent = async (proxyOptions) => {
    const { proxy, create, follow } = await setUp({ proxy: proxyOptions });
    const { informer, sees, reaches, watching } = follow();
    await watching();
    proxy.silence();
    proxy.heal();
    const silencedAt = Date.now();
    const stale = new Promise((resolve) => informer.onStatus(resolve));
    await create("a");
    expect(await stale).toMatchObject({ state: "stale", error: { code: "TIMEOUT" } });
    expect((await stale).since - silencedAt).toBeLessThan(15_000);
    await sees("add a=1");
    await reaches("live");
  };
  await Promise.all([silent({}), silent({ http1: true })]);
});

test("neither a quiet watch nor a blocked event loop passes for a dead link", async () => {
  const { proxy, create, follow } = await setUp({ client: { deadLinkMs: 1000 } });
  const { sees, states, watching } = follow();
  await watching();
  proxy.requests.length = 0;
  await sleep(2200);
  // Blocked once while idle, and once just as a ping goes out.
  for (const pauseMs of [0, 430]) {
    await sleep(pauseMs);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000);
  }
  await create("a");
  await sees("add a=1");
  expect([states, proxy.requests]).toEqual([["live"], []]);
});

test("a watch that is wedged behind a proxy that answers pings ends at the client's deadline", async () => {
  const { proxy, create, follow } = await setUp();
  proxy.intercept(isWatch, ({ response }) => response.writeHead(200), { times: 1 });
  const { sees, states, watching } = follow({ streamingList: false, watchTimeoutSeconds: 1 });
  await watching();
  await create("a");
  await sees("add a=1");
  expect(states).toContain("stale");
});

test.each([
  ["at once", () => ""],
  [
    "after a bookmark",
    (resourceVersion) => `${JSON.stringify({ type: "BOOKMARK", object: { metadata: { resourceVersion } } })}\n`,
  ],
])("watches that close %s cause no hot loop, and show in the status", async (_, bodyFor) => {
  const { cluster, proxy, create, follow } = await setUp();
  let healing = false;
  // Each write elsewhere moves the server's version on.
  const close = async ({ response }) => {
    const { metadata } = await cluster.request("PATCH", "/api/v1/namespaces/default", {
      metadata: { labels: { at: crypto.randomUUID() } },
    });
    response.end(healing ? "" : bodyFor(metadata.resourceVersion));
  };
  proxy.intercept(isWatch, (exchange) => void close(exchange));
  const { informer, sees, reaches } = follow({ streamingList: false });
  await reaches("stale");
  expect(informer.status.error.message).toContain("closed at once");
  await sleep(1000);
  const watches = proxy.requests.filter(isWatch);
  expect(watches.length).toBeLessThan(6 + (watches.at(-1).at - watches[0].at) / 100);
  healing = true;
  await create("a");
  proxy.heal();
  await sees("add a=1");
  expect(proxy.requests.filter(isList)).toHaveLength(1);
});

test.each([
  [429, false],
  [429, true],
  [503, false],
  [503, true],
])("a %i with Retry-After (in the stream: %s) is waited out, and nothing is lost", async (code, inStream) => {
  const { proxy, create, follow } = await setUp();
  const { informer, sees, reaches, watching } = follow();
  await watching();
  proxy.requests.length = 0;
  proxy.intercept(isWatch, (exchange) => exchange.fail(code, { retryAfterSeconds: 1, inStream }), { times: 1 });
  proxy.closeWatches();
  await reaches("stale");
  expect(informer.status.error).toMatchObject({ statusCode: code, retryAfterMs: 1000 });
  await create("a");
  await sees("add a=1");
  const [refused, next] = proxy.requests;
  expect(next.at - refused.at).toBeGreaterThanOrEqual(990);
  expect(proxy.requests.filter(isSnapshot)).toEqual([]);
});

test("a 429 on a streaming list is waited out, and not answered with a heavier list", async () => {
  const { proxy, follow } = await setUp();
  proxy.intercept(isStreamingList, (exchange) => exchange.fail(429), { times: 2 });
  await follow({ streamingList: true }).informer.ready();
  expect([proxy.requests.filter(isStreamingList).length, proxy.requests.filter(isList).length]).toEqual([3, 0]);
});

test("a quiet watch outlives a GOAWAY, and its link is still checked", async () => {
  const { proxy, create, follow } = await setUp({ client: { deadLinkMs: 1000 } });
  const session = Promise.withResolvers();
  proxy.intercept(isWatch, (exchange) => {
    session.resolve(exchange.response.stream.session);
    exchange.forward();
  });
  const { sees, states, reaches, watching } = follow({ streamingList: false });
  await watching();
  (await session.promise).goaway();
  await sleep(2200);
  await create("a");
  await sees("add a=1");
  expect(states).toEqual(["live"]);
  proxy.silence();
  await reaches("stale");
});

test.each(["a clean close", "a 401"])("credentials that hang after %s show in the status", async (after) => {
  const { client, proxy, create, follow } = await setUp({ client: { deadLinkMs: 1000 } });
  let available = Promise.resolve();
  const credentials = () => available.then(() => ({ token: proxy.token }));
  client.configure({ server: proxy.url, ca: proxy.ca, credentials });
  const { informer, sees, reaches, watching } = follow();
  await watching();
  const login = Promise.withResolvers();
  if (after === "a clean close") available = login.promise;
  else
    proxy.intercept(
      isWatch,
      (exchange) => {
        available = login.promise;
        exchange.fail(401);
      },
      { times: 1 },
    );
  proxy.closeWatches();
  await reaches("stale");
  expect(informer.status.error.message).toContain("credentials");
  await create("a");
  login.resolve();
  await sees("add a=1");
});

test.each(["a handshake", "discovery"])("a stop ends %s that hangs, once nobody else waits for it", async (what) => {
  const { proxy } = await setUp();
  const sockets = new Set();
  const mute = createServer((socket) => sockets.add(socket.resume().on("close", () => sockets.delete(socket))));
  const muteUrl = `https://127.0.0.1:${await listenOnLoopback(mute)}`;
  onTestFinished(() => void mute.close());
  proxy.intercept(
    () => true,
    ({ response }) => sockets.add(response.on("close", () => sockets.delete(response))),
  );
  const server = what === "discovery" ? proxy.url : muteUrl;
  await using client = new Client({ server, ca: proxy.ca }, { deadLinkMs: Infinity });
  const informers = ["v1", what === "discovery" ? "v1" : "apps/v1"].map((apiVersion) =>
    createInformer(client, { apiVersion, kind: "Thing" }),
  );
  await expect.poll(() => sockets.size).toBe(1);
  await informers[0].stop();
  await sleep(100);
  expect([sockets.size, informers[1].status.error]).toEqual([1, undefined]);
  await informers[1].stop();
  await expect.poll(() => sockets.size).toBe(0);
});
