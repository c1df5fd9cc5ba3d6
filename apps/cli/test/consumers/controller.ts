import assert from "node:assert/strict";
import { connect } from "@kubeloom/client";
import { Controller, runOperator } from "@kubeloom/controller";
import { InformerPool } from "@kubeloom/informer";

const seen = new AbortController();
const controller = new Controller({
  pool: new InformerPool(await connect()),
  for: { apiVersion: "v1", kind: "Namespace" },
  reconcile: (key) => (key === "default" ? seen.abort(key) : undefined),
});
await runOperator({
  controllers: [controller],
  leaderElection: { name: "consumer" },
  port: 0,
  host: "127.0.0.1",
  signal: seen.signal,
});
assert.equal(seen.signal.reason, "default");
console.log("controller works");
