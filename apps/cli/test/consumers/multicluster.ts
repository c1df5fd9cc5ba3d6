import assert from "node:assert/strict";
import { loadConfig } from "@kubeloom/client";
import { MultiCluster } from "@kubeloom/multicluster";

const fleet = new MultiCluster();
fleet.set("east", { config: await loadConfig() });
assert.equal(
  (await fleet.cluster("east").get({ apiVersion: "v1", kind: "Namespace" }, "default"))?.metadata?.name,
  "default",
);
await fleet.stop();
console.log("multicluster works");
