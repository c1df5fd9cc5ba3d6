import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../src/json.ts";

const parse = (text) => parseJson(text, "The text");

test("a key made of a backslash does not change how later keys are read", () => {
  parse(String.raw`{"#":1,"\\":2}`);
  expect(Object.keys(parse(String.raw`{"#":1,"\u003c":2}`))).toEqual(["#", "<"]);
  expect(Object.keys(parse(String.raw`{"#":1,"\n":2}`))).toEqual(["#", "\n"]);
  expect(Object.keys(parse(String.raw`{"#":1,"\\":2}`))).toEqual(["#", "\\"]);
});

test("what is written is read back, with its keys in order", async () => {
  const key = fc.string({ unit: fc.constantFrom("a", "\\", '"', "\n", ":", "\ud800"), maxLength: 3 });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      key,
      fc.array(tie("value"), { maxLength: 2 }),
      fc
        .array(fc.tuple(fc.oneof(key, fc.constant("__proto__")), tie("value")), { maxLength: 3 })
        .map(Object.fromEntries),
    ),
  }));
  await fc.assert(
    fc.property(value, fc.constantFrom(0, 1), (written, indent) => {
      expect(JSON.stringify(parse(JSON.stringify(written, undefined, indent)))).toBe(JSON.stringify(written));
    }),
    { seed: 20270104, numRuns: 3000 },
  );
});

test("such keys are read at any depth", () => {
  let inner = parse(`${'{"a":'.repeat(10_000)}{"\\\\":1}${"}".repeat(10_000)}`);
  while (inner.a) inner = inner.a;
  expect(Object.keys(inner)).toEqual(["\\"]);
});
