import assert from "node:assert/strict";
import { defineCrd, object, string, type Crd } from "@kubeloom/schema";

const crd: Crd = defineCrd({
  group: "example.com",
  version: "v1",
  names: { kind: "Widget", plural: "widgets" },
  scope: "Cluster",
  schema: object({ spec: object({ color: string }) }),
});
assert.equal(crd.metadata.name, "widgets.example.com");
console.log("schema works");
