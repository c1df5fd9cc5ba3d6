import { expect, test } from "vitest";
import { freeChunks } from "../src/transport/free-chunks.ts";

test.each([
  ["frames of one response", [9, 40, 49, 100], true],
  ["a frame header at the end", [0, 91], true],
  ["another response's byte at the start", [10, 100], false],
  ["another response's byte in the middle", [0, 40, 59, 100], false],
  ["another response's byte at the end", [0, 90], false],
])("a buffer with %s is freed: %j, %s", (_, edges, freed) => {
  const buffer = new ArrayBuffer(100);
  const chunks = edges.flatMap((start, at) => (at % 2 ? [] : [Buffer.from(buffer, start, edges[at + 1] - start)]));
  const latest = Buffer.from(new ArrayBuffer(10));
  freeChunks([...chunks, latest], false);
  expect([buffer.detached, latest.buffer.detached]).toEqual([freed, false]);
});
