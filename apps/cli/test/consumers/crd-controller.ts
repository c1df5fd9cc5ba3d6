import assert from "node:assert/strict";
import { connect } from "@kubeloom/client";
import { CrdController } from "@kubeloom/crd-controller";

const stopping = new AbortController();
const crds = new CrdController(await connect());
const running = crds.run({ signal: stopping.signal });
await crds.ready();
assert.equal(crds.size, 0);
stopping.abort();
await running;
console.log("crd-controller works");
