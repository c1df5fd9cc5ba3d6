import { request } from "node:https";
import { KubeError } from "@kubeloom/client";
import { loadPods, samplePods, seededRandom } from "@kubeloom/testing";
import { describe, expect, test } from "vitest";
import { JsonList } from "../src/json/list-body.ts";
import { ObjectDecoder as JsonDecoder } from "../src/json/object-decoder.ts";
import { Shape } from "../src/list-watch/shape.ts";
import { ProtobufList } from "../src/protobuf/list-body.ts";
import { loadPlanner } from "../src/protobuf/load.ts";
import { ObjectDecoder } from "../src/protobuf/object-decoder.ts";
import { Window } from "../src/protobuf/window.ts";
import { masked } from "../src/select/mask.ts";
import { isList, isSnapshot, isWatch, useCluster } from "./support.ts";

const setUp = useCluster();
const PROTOBUF = "application/vnd.kubernetes.protobuf";
const asksForProtobuf = ({ headers }) => headers.accept.includes(PROTOBUF);

/** Changes bytes of a protobuf answer for as many others. */
const replacing = (old, next) => (exchange) => {
  const rewrite = (chunk) => Buffer.from(chunk.toString("latin1").replaceAll(old, next), "latin1");
  exchange.forward(asksForProtobuf(exchange) ? { rewrite } : {});
};

describe.for([
  // A ConfigMap's `immutable: false` follows its data, and gets the number 15.
  ["field", replacing("newer\x20\x00", "newer\x78\x00")],
  ["kind", replacing("ConfigMap", "ConfigMop")],
])("an unknown %s switches to JSON, and nothing is lost", ([, asNewerServer]) => {
  const createNewer = ({ cluster, namespace }) =>
    cluster.request("POST", `/api/v1/namespaces/${namespace}/configmaps`, {
      metadata: { name: "b" },
      data: { value: "newer" },
      immutable: false,
    });

  test.for([false, true])("in a list (streaming: %s)", async (streamingList) => {
    const scene = await setUp();
    await scene.create("a");
    await createNewer(scene);
    scene.proxy.intercept(isSnapshot, asNewerServer);
    const { informer, sees, states } = scene.follow({ streamingList });
    await sees("add a=1", "add b=newer");
    expect([informer.get(`${scene.namespace}/b`).immutable, states]).toEqual([false, ["live"]]);
  });

  test("in a watch, with no new list and no false event", async () => {
    const scene = await setUp();
    const { proxy, namespace } = scene;
    await scene.create("a");
    proxy.intercept(isWatch, asNewerServer);
    const { informer, sees, states, watching } = scene.follow();
    await watching();
    await createNewer(scene);
    await scene.update("a", "2");
    await sees("add a=1", "add b=newer", "update a=2");
    expect([informer.get(`${namespace}/b`).immutable, states]).toEqual([false, ["live"]]);
    expect([proxy.requests.filter(isList).length, proxy.requests.filter(isWatch).map(asksForProtobuf)]).toEqual([
      1,
      [true, false],
    ]);
  });
});

test("a refusal in protobuf keeps its message, as an answer and as an event", async () => {
  const { cluster, proxy, create, follow } = await setUp();
  await expect(
    follow({ fieldSelector: "no.such=field", onError() {} }).informer.ready({ failFast: true }),
  ).rejects.toThrow(/not a known field selector/);
  await create("a");
  // The server forgets its history.
  await cluster.restart();
  const fromLongAgo = (exchange) => {
    exchange.query.set("resourceVersion", "1");
    exchange.forward();
  };
  proxy.intercept(isWatch, fromLongAgo, { times: 1 });
  const errors = [];
  follow({ onError: (error) => errors.push(error) });
  await expect.poll(() => errors).toMatchObject([{ code: "GONE", message: expect.stringContaining("too old") }]);
});

test.for([403, 503])("a server that answers %i for its version is read in JSON", async (code) => {
  const { proxy, create, follow } = await setUp();
  await create("a");
  proxy.intercept(
    ({ path }) => path === "/version",
    (exchange) => exchange.fail(code),
  );
  await follow().sees("add a=1");
  expect(proxy.requests.filter(isList).map(asksForProtobuf)).toEqual([true, false]);
});

test("text that is cut inside a character reads as it does in JSON", async () => {
  const { client, proxy, namespace, create, follow } = await setUp();
  await create("a", "é<xxx>😀");
  const path = `/api/v1/namespaces/${namespace}/configmaps/a`;
  const [stored] = await (await client.stream(path, { accept: PROTOBUF })).read({ minBytes: 1e6 });
  // A JSON body could not carry these bytes.
  const body = Buffer.from(stored.toString("latin1").replace("<xxx>", "<\xf0\x9f\x98>"), "latin1");
  const headers = { authorization: `Bearer ${proxy.token}`, "content-type": PROTOBUF };
  await new Promise((resolve) =>
    request(proxy.url + path, { method: "PUT", ca: proxy.ca, headers, agent: false }, (answer) =>
      answer.resume().on("end", resolve),
    ).end(body),
  );
  const { data } = await client.request(path);
  expect(data.value).toBe("é<\ufffd\ufffd\ufffd>😀");
  await follow().sees(`add a=${data.value}`);
});

test("an event that claims to be absurdly long is refused before it comes", async () => {
  const { proxy, create, follow } = await setUp();
  const absurd = ({ response }) => response.writeHead(200, { "content-type": PROTOBUF }).write("\x7f\x7f\x7f\x7f");
  proxy.intercept(isWatch, absurd, { times: 1 });
  const errors = [];
  const { sees } = follow({ onError: ({ code }) => errors.push(code) });
  await expect.poll(() => errors).toEqual(["LIMIT_EXCEEDED"]);
  await create("a");
  await sees("add a=1");
});

describe("lists of pods", () => {
  const noCache = { hasSimilar: false, similar: () => undefined };
  let recording;

  /** The bytes of one list in each encoding, and a way to decode each in chunks. */
  async function record() {
    const { cluster, client } = await setUp();
    await loadPods(cluster, samplePods(12));
    const bytesOf = async (accept) =>
      Buffer.concat(await (await client.stream("/api/v1/pods", { accept })).read({ minBytes: 1e9 }));
    const planner = await loadPlanner("", 34);
    const reading =
      (makeBody) =>
      (bytes, { chunkBytes = Infinity, cache = noCache, ...options } = {}) => {
        const shape = Object.assign(new Shape(options), { kind: "Pod", apiVersion: "v1" });
        const body = makeBody(shape, cache);
        const items = [];
        for (let at = 0; at < bytes.length; at += chunkBytes)
          items.push(...body.push([bytes.subarray(at, at + chunkBytes)]));
        return [...items, ...body.finish()];
      };
    return {
      protobuf: {
        bytes: await bytesOf(PROTOBUF),
        read: reading((...rest) => new ProtobufList(new ObjectDecoder(planner, ...rest))),
      },
      json: {
        bytes: await bytesOf("application/json"),
        read: reading((...rest) => new JsonList(new JsonDecoder(...rest))),
      },
    };
  }

  test("are the same in any chunks, with any template, and however often the window wraps", async () => {
    const { protobuf, json } = await (recording ??= record());
    const expected = JSON.stringify(json.read(json.bytes));
    const random = seededRandom(1);
    const pods = protobuf.read(protobuf.bytes);
    const cache = { hasSimilar: true, similar: () => pods[Math.floor(random() * 14)] };
    for (let round = 0; round < 150; round++) {
      const options = { chunkBytes: 1 + Math.floor(random() ** 3 * 50_000), cache: round % 2 ? cache : noCache };
      expect(JSON.stringify(protobuf.read(protobuf.bytes, options))).toBe(expected);
    }
    const workloads = new Set(pods.map(({ metadata }) => metadata.generateName));
    expect(new Set(pods.map(({ metadata }) => metadata.labels)).size).toBe(workloads.size);
  });

  test.for(["protobuf", "json"])("in %s never pass for whole when cut, and fail cleanly when damaged", async (name) => {
    const { bytes, read } = (await (recording ??= record()))[name];
    const random = seededRandom(2);
    const int = (below) => Math.floor(random() * below);
    const expected = read(bytes);
    const outcomes = new Set();
    // What lies past the input must not be read as more of it, and zeros would do as fields without end.
    for (let length = 0; length < 80; length++) {
      Window.of([Buffer.alloc(3 << 20)]).bytes.fill(0);
      expect(() => read(bytes.subarray(0, length))).toThrow(KubeError);
    }
    for (let round = 0; round < 1500; round++) {
      if (round % 10 === 0) expect(() => read(bytes.subarray(0, int(bytes.length - 4)))).toThrow(KubeError);
      const damaged = Buffer.from(bytes);
      for (let left = 1 + int(4); left > 0; left--) {
        const at = int(round % 5 ? bytes.length - 12 : 60);
        damaged.fill([0, 0x80, 0xff, int(256)][int(4)], at, at + [1, 1, 12][int(3)]);
      }
      try {
        read(damaged, [{}, { managedFields: "drop" }, { select: ["spec.containers[].env"] }][int(3)]);
        outcomes.add("read");
      } catch (error) {
        outcomes.add(error instanceof KubeError ? error.code : error.stack);
      }
    }
    expect(outcomes).toEqual(new Set(["read", "BAD_RESPONSE"]));
    expect(read(bytes)).toEqual(expected);
  });

  test("give the same under any selection in both encodings", async () => {
    const { protobuf, json } = await (recording ??= record());
    const pods = json.read(json.bytes);
    const random = seededRandom(3);
    const pick = (items) => items[Math.floor(random() * items.length)];
    const pathInto = (value) => {
      if (Array.isArray(value)) return pathInto(pick(value));
      const keys = Object.keys(typeof value === "object" && value ? value : {}).filter(
        (key) => !/[[\]\s*]|^\.|\.$/.test(key),
      );
      const key = pick(keys);
      return key === undefined ? [] : [key, ...(random() < 0.8 ? pathInto(value[key]) : [])];
    };
    for (let round = 0; round < 300; round++) {
      const select = Array.from({ length: 4 }, () => pathInto(pick(pods)).join("."));
      const options = { select, managedFields: pick(["keep", "drop"]) };
      const { mask, marker } = new Shape(options);
      const expected = JSON.stringify(pods.map((pod) => ({ ...masked(pod, mask), "kubeloom/partial": marker })));
      expect(JSON.stringify(protobuf.read(protobuf.bytes, options))).toBe(expected);
      expect(JSON.stringify(json.read(json.bytes, options))).toBe(expected);
    }
  });
});
