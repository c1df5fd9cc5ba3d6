import assert from "node:assert/strict";
import { Client, loadConfig } from "@kubeloom/client";
import { WildcardCache } from "@kubeloom/wildcard-cache";

const cache = new WildcardCache(
  new Client({ ...(await loadConfig({ kubeconfig: process.env.KCP_KUBECONFIG })), server: process.env.KCP_SHARD! }),
);
assert.equal(
  (await cache.cluster("root").get({ apiVersion: "v1", kind: "Namespace" }, "default"))?.metadata?.name,
  "default",
);
await cache.stop();
console.log("wildcard-cache works");
