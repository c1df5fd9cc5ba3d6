import assert from "node:assert/strict";
import { connect } from "@kubeloom/client";
import { createInformer } from "@kubeloom/informer";

const namespaces = createInformer(
  await connect(),
  { apiVersion: "v1", kind: "Namespace" },
  { indexes: { name: ({ metadata }) => [metadata?.name ?? ""] } },
);
await namespaces.ready();
assert.equal(namespaces.byIndex("name", "default").length, 1);
await namespaces.stop();
console.log("informer works");
