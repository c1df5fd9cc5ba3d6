import { edit } from "@kubeloom/client";
import { parseJson } from "@kubeloom/client/internal";
import { samplePods } from "@kubeloom/testing";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Decoder } from "../src/json/decoder.ts";
import { ObjectDecoder } from "../src/json/object-decoder.ts";
import { share, shareFrozen } from "../src/json/share.ts";
import { JsonList } from "../src/json/list-body.ts";
import { JsonWatch } from "../src/json/watch-body.ts";
import { Shape } from "../src/list-watch/shape.ts";
import { isDeepStrictEqual } from "node:util";

const settings = { seed: 20270102, numRuns: 1500 };
const parse = (source) => parseJson(source, "The sample");
const noCache = { hasSimilar: false, similar: () => undefined };
const decoderOf = (cache, drop) => new ObjectDecoder(new Shape({ managedFields: drop ? "drop" : "keep" }), cache);

// Few distinct keys and values, so that a value and its template often agree in part.
const tricky = [
  "",
  "a",
  "b",
  "0",
  "1",
  "__proto__",
  "constructor",
  "length",
  "managedFields",
  'k:{"a":"b"}',
  "\\",
  "\\\\",
  "a\\",
  'a"',
  "é",
  "\n",
  "}],",
  "]",
];
const text = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom(...tricky) },
  fc.string({ unit: "binary" }),
  fc.string({ minLength: 90, maxLength: 300, unit: fc.constantFrom("x", '"', "\\") }),
);
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(
      text,
      fc.constantFrom(0, 1, -1, 1.5, 1e21, 2 ** 31, 2 ** 53, true, false, null),
      fc.double({ noNaN: true }),
    ),
    fc.array(tie("json"), { maxLength: 3 }),
    fc.array(fc.tuple(text, tie("json")), { maxLength: 4 }).map(Object.fromEntries),
  ),
}));
const kubeObject = fc.record(
  {
    data: json,
    metadata: fc.record(
      { annotations: json, managedFields: json, name: text, namespace: text, uid: text },
      { requiredKeys: ["name"] },
    ),
    managedFields: json,
    spec: fc.record({ metadata: fc.record({ managedFields: json }) }),
  },
  { requiredKeys: ["metadata"] },
);

function decode(source: string, template?) {
  const decoder = new Decoder();
  decoder.load([Buffer.from(`${source} `)]);
  const value = decoder.value(template, 0);
  if (decoder.peek() !== 0 || decoder.at !== decoder.end) decoder.fail();
  return value;
}

function isDeeplyFrozen(value) {
  const pending = [value];
  while (pending.length > 0) {
    const next = pending.pop();
    if (typeof next !== "object" || next === null) continue;
    if (!Object.isFrozen(next)) return false;
    pending.push(...Object.values(next));
  }
  return true;
}

function cut(source: string, sizes: number[]) {
  const bytes = Buffer.from(source);
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length;) chunks.push(bytes.subarray(at, (at += sizes[chunks.length % sizes.length])));
  return chunks;
}

const chunkSizes = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
const same = (actual, expected) =>
  expect(isDeepStrictEqual(actual, expected), JSON.stringify({ actual, expected })).toBe(true);

describe("the decoder", () => {
  test("equals JSON.parse, whatever the template", async () => {
    await fc.assert(
      fc.property(json, json, fc.constantFrom(0, 1), (value, other, indent) => {
        const source = JSON.stringify(value, undefined, indent);
        for (const template of [undefined, decode(JSON.stringify(other)), decode(source)]) {
          const decoded = decode(source, template);
          same(decoded, parse(source));
          expect(isDeeplyFrozen(decoded)).toBe(true);
        }
      }),
      settings,
    );
  });

  test("returns the template itself for equal input", async () => {
    await fc.assert(
      fc.property(json, (value) => {
        const template = decode(JSON.stringify(value));
        expect(decode(JSON.stringify(value), template)).toBe(template);
      }),
      settings,
    );
  });

  test("accepts and refuses damaged text exactly as JSON.parse does", () => {
    const piece = fc.constantFrom("", ...'{}[]",:\\-+.0e1 \t\0ux'.split(""));
    void fc.assert(
      fc.property(json, fc.nat(), fc.nat(2), piece, (value, position, removed, inserted) => {
        const clean = JSON.stringify(value);
        const at = position % (clean.length + 1);
        const source = (clean.slice(0, at) + inserted + clean.slice(at + removed)).toWellFormed();
        let expected;
        try {
          expected = parse(source);
        } catch {
          expect(() => decode(source, decode(clean))).toThrow(/^The server's answer/);
          return;
        }
        same(decode(source, decode(clean)), expected);
      }),
      { ...settings, numRuns: 5000 },
    );
  });

  test.each([
    ["{}", "[]"],
    ["[]", "{}"],
    ["[-0]", "[0]"],
    ['{"a":1,"a":1}', '{"a":1,"b":1}'],
    ['{"a":1,"b":2,"a":3}', '{"a":1,"b":2}'],
    ['{"a":1}', '{"a":1,"b":2}'],
    ['{"0":"x"}', '["x"]'],
    ['"\\u0061"', '"a"'],
    ['"\\\\"', '"\\""'],
    ['"Ã©"', '"é"'],
    ['{"toString":{}}', '{"a":{}}'],
  ])("reads %s after %s", (source, before) => {
    same(decode(source, decode(before)), parse(source));
  });

  test("reads the deepest object that a server accepts, and refuses a deeper one", () => {
    const nested = (depth) => `${'{"a":['.repeat(depth / 2)}1${"]}".repeat(depth / 2)}`;
    const deep = decode(nested(10_000));
    expect(isDeeplyFrozen(deep)).toBe(true);
    expect(decode(nested(10_000), deep) === deep).toBe(true);
    expect(share(edit(deep), deep) === deep).toBe(true);
    expect(() => decode("[".repeat(1e6))).toThrow(expect.objectContaining({ code: "LIMIT_EXCEEDED" }));
  });

  test("never quotes its input in an error", () => {
    expect(() => decode('{"password":"hunter2\\q"}')).toThrow(
      expect.objectContaining({ message: "The server's answer is not valid JSON." }),
    );
  });
});

describe("bodies", () => {
  const expectedOf = (objects, drop) =>
    parse(JSON.stringify(objects)).map((object) => {
      if (drop) delete object.metadata.managedFields;
      return object;
    });
  const cacheOf = (objects) => ({
    hasSimilar: true,
    similar: ({ name }) => share(parse(JSON.stringify(objects.find((each) => each.metadata.name === name) ?? {}))),
  });
  const inputs = [fc.array(kubeObject, { maxLength: 5 }), chunkSizes, fc.boolean(), fc.boolean()] as const;

  test("a list equals JSON.parse for any chunking, with its metadata before or after the items", async () => {
    await fc.assert(
      fc.property(...inputs, fc.boolean(), (items, sizes, drop, cached, metadataFirst) => {
        const metadata = { resourceVersion: "7", continue: "next" };
        const list = metadataFirst ? { kind: "AllowListList", metadata, items } : { items, metadata };
        const body = new JsonList(decoderOf(cached ? cacheOf(items) : noCache, drop), sizes[0] % 3);
        const decoded = cut(`${JSON.stringify(list)}\n`, sizes).flatMap((chunk) => body.push([chunk]));
        decoded.push(...body.finish());
        same(decoded, expectedOf(metadataFirst ? items.map((item) => ({ kind: "AllowList", ...item })) : items, drop));
        expect(body.metadata).toEqual(metadata);
      }),
      { ...settings, numRuns: 400 },
    );
  });

  test("a watch equals JSON.parse for any chunking, and ignores an unfinished line", async () => {
    await fc.assert(
      fc.property(...inputs, (objects, sizes, drop, cached) => {
        const lines = objects.map((object) => `${JSON.stringify({ type: "ADDED", object })}\n`).join("");
        const body = new JsonWatch(decoderOf(cached ? cacheOf(objects) : noCache, drop));
        const events = cut(`${lines}{"type":"ADDED","object":{}}`, sizes).flatMap((chunk) => body.push([chunk]));
        same(
          events,
          expectedOf(objects, drop).map((object) => ({ type: "ADDED", object })),
        );
      }),
      { ...settings, numRuns: 400 },
    );
  });

  test("a list that is cut anywhere does not pass for whole", () => {
    const source = '{"metadata":{"resourceVersion":"1"},"items":[{"metadata":{"name":"a"}}]}';
    for (let length = 0; length < source.length; length++) {
      const body = new JsonList(decoderOf(noCache, false));
      body.push([Buffer.from(source.slice(0, length))]);
      expect(() => body.finish()).toThrow("cut off");
    }
  });

  test("replicas share their equal parts", () => {
    const items = [...samplePods(50)];
    const body = new JsonList(decoderOf(noCache, false));
    const pods = [...body.push([Buffer.from(JSON.stringify({ items }))]), ...body.finish()];
    same(pods, parse(JSON.stringify(items)));
    const workloads = new Set(pods.map((pod) => pod.metadata?.generateName));
    expect(new Set(pods.map((pod) => pod.metadata?.labels)).size).toBe(workloads.size);
  });
});

test("sharing never changes a value or its input, and finds equality", async () => {
  await fc.assert(
    fc.property(json, json, (value, other) => {
      const before = edit(value);
      const template = share(other);
      const shared = share(value, template);
      same(shared, before);
      same(value, before);
      expect(isDeeplyFrozen(shared)).toBe(true);
      expect(Object.is(shared, template)).toBe(isDeepStrictEqual(value, other));
      expect(share(edit(value), shared)).toBe(shared);
      same(shareFrozen(share(value), template), before);
      expect(shareFrozen(share(value), shared)).toBe(shared);
    }),
    settings,
  );
});

test("sharing ignores the order of keys, and writes undefined and dates as JSON does", () => {
  const template = share({ a: 1, b: { c: 2, d: 3 } });
  expect(share({ b: { d: 3, c: 2 }, a: 1, e: undefined }, template)).toBe(template);
  expect(share({ at: new Date(0), list: [undefined] })).toEqual({ at: "1970-01-01T00:00:00.000Z", list: [null] });
});
