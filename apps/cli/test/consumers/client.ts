import assert from "node:assert/strict";
import { connect, kind } from "@kubeloom/client";

const Namespace = kind<{ status: { phase: string } }>({ apiVersion: "v1", kind: "Namespace" });
const client = await connect();
assert.equal((await client.resource(Namespace).get("default")).status.phase, "Active");
console.log("client works");
