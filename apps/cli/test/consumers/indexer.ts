import assert from "node:assert/strict";
import { Indexer } from "@kubeloom/indexer";

const indexer = new Indexer();
indexer.set("a", { metadata: { name: "a", labels: { app: "web" } } });
assert.equal(indexer.list({ labelSelector: "app=web" })[0]?.metadata?.name, "a");
console.log("indexer works");
