import assert from "node:assert/strict";
import { startCluster } from "@kubeloom/testing";

const cluster = await startCluster();
assert.equal(await cluster.createNamespace("a"), "a");
await cluster.stop();
console.log("testing works");
