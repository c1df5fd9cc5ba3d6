import { join } from "node:path";
import { startProcess } from "@kubeloom/testing";
import { expect, test } from "vitest";

// That the scenarios end and print their tables. No figure is looked at.

const MAIN = join(import.meta.dirname, "../src/main.ts");

test.for([
  ["sync", "0.00107", /kubeloom, select +\| [\d.]+/],
  ["updates", "0.00107", /kubeloom, drop +\| [\d.]+/],
  ["controller", "0.007", /Arrival to reconcile, median ms +\| [\d.]+/],
  ["workspaces", "0.01", /Engage all and sync, ms +\| [\d.]+/],
  ["queue", "0.0207", /One hot key, async handler +\| [\d.]+/],
])("bench %s --scale %s", { timeout: 180_000 }, async ([scenario, scale, row]) => {
  const flags = ["--scale", scale, "--runs", "1"];
  await using bench = startProcess(process.execPath, ["--conditions=@kubeloom/source", MAIN, scenario, ...flags]);
  expect([await bench.exited, bench.output()]).toEqual([0, expect.stringMatching(row)]);
});
