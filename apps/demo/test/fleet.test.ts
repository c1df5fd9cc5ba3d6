import { fileURLToPath } from "node:url";
import { startProcess } from "@kubeloom/testing";
import { expect, test } from "vitest";

test("without a terminal, it shows a search, a change, an outage and a recovery, and exits 0", async () => {
  const main = fileURLToPath(new URL("../src/main.ts", import.meta.url));
  await using demo = startProcess(process.execPath, ["--conditions=@kubeloom/source", main]);
  expect(await demo.exited, demo.output()).toBe(0);
  const [start, ...steps] = demo.output().split(/^\d\. /m);
  expect(start).toMatch(/page is at http:\/\/127\.0\.0\.1:\d+/);
  expect(steps.map((step) => step.match(/(eu-west|us-east) +shop\/checkout-/g).length)).toEqual([6, 7, 7, 6]);
  expect(steps.map((step) => step.includes("us-east is stale"))).toEqual([false, false, true, false]);
}, 300_000);
