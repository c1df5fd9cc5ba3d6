import assert from "node:assert/strict";
import { checkWorkSpec, whyUnsupported, type WorkSpec } from "@kubeloom/manifest-work";

const greeting = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "greeting" } };
const spec: WorkSpec = checkWorkSpec({ workload: { manifests: [greeting] } });
assert.equal(whyUnsupported(spec), undefined);
assert.throws(() => checkWorkSpec({}), { code: "INVALID" });
console.log("manifest-work works");
