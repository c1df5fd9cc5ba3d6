import assert from "node:assert/strict";
import { connect } from "@kubeloom/client";
import { ObjectReader } from "@kubeloom/object-reader";

const reader = new ObjectReader(await connect(), { onChange() {} });
const namespace = { group: "", version: "v1", resource: "namespaces", namespace: "", name: "default" };
reader.register("owner", namespace);
assert.equal((await reader.get(namespace)).condition.reason, "ResourceAvailable");
await reader.stop();
console.log("object-reader works");
