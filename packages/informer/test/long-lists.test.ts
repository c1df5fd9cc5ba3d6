import { randomBytes } from "node:crypto";
import { inParallel } from "@kubeloom/testing";
import { expect, test } from "vitest";
import { isList, isStreamingList, useCluster } from "./support.ts";

const setUp = useCluster();
const COUNT = 1600;
const isPlainList = (request) => isList(request) && !request.query.has("limit");
const limitsOf = (proxy) => proxy.requests.filter(isList).map(({ query }) => Number(query.get("limit") ?? Infinity));

let filled;

/** Follows one namespace of many objects, which all the tests share. */
async function withMany() {
  const scene = await setUp();
  filled ??= inParallel(Array(COUNT).keys(), (at) => scene.create(`c${at}`)).then(() => scene.namespace);
  const namespace = await filled;
  const sync = async (options = {}) => {
    const { informer } = scene.follow({ namespace, onError() {}, ...options });
    await informer.ready();
    expect(informer.size).toBe(COUNT);
    expect(scene.proxy.requests.filter(isList).filter(({ query }) => query.has("resourceVersion"))).toEqual([]);
  };
  return { proxy: scene.proxy, sync };
}

test.for([true, false])("a recent server sends a long list whole (protobuf: %s)", async (protobuf) => {
  const { proxy, sync } = await withMany();
  await sync({ protobuf });
  expect(limitsOf(proxy)).toEqual([500, Infinity]);
});

test("an older server, which would hold it all in memory, is asked for pages", async () => {
  const { proxy, sync } = await withMany();
  proxy.intercept(
    ({ path }) => path === "/version",
    ({ response }) => response.end('{"major":"1","minor":"32+"}'),
  );
  await sync();
  expect(Math.max(...limitsOf(proxy))).toBeLessThanOrEqual(10_000);
});

test("a page size that is given is kept", async () => {
  const { proxy, sync } = await withMany();
  await sync({ pageSize: 400 });
  expect(limitsOf(proxy)).toEqual([400, 400, 400, 400]);
});

test("what the server cuts off at its time limit is taken in pages, and then in smaller ones", async () => {
  const { proxy, sync } = await withMany();
  proxy.intercept(isPlainList, (exchange) => exchange.forward({ resetAfterBytes: 100_000 }));
  proxy.intercept(
    (request) => isList(request) && proxy.requests.some(isPlainList) && request.query.get("limit") === "500",
    (exchange) => void setTimeout(() => exchange.fail(504), 1100),
  );
  await sync();
  expect(limitsOf(proxy).slice(0, 4)).toEqual([500, Infinity, 500, 125]);
});

test("when pages expire, a streaming list is tried", async () => {
  const { proxy, sync } = await withMany();
  proxy.intercept(
    (request) => isList(request) && request.query.has("continue"),
    (exchange) => exchange.fail(410),
  );
  await sync({ pageSize: 400 });
  expect(proxy.requests.filter(isStreamingList)).toHaveLength(1);
});

test("gzip is asked for only where the first page shows that it pays", async () => {
  const askedForGzip = (proxy) => proxy.requests.filter(isList).map(({ headers }) => headers["accept-encoding"]);
  const { proxy, sync } = await withMany();
  await sync();
  expect(askedForGzip(proxy)).toEqual([undefined, "gzip"]);
  const scene = await setUp();
  for (const name of "abc") await scene.create(name, randomBytes(100_000).toString("base64"));
  await scene.follow({ pageSize: 2 }).informer.ready();
  expect(askedForGzip(scene.proxy)).toEqual([undefined, undefined]);
});
