import { expect, test } from "vitest";
import { addFinalizer, removeFinalizer } from "../src/index.ts";
import { Owners } from "../src/owners.ts";

const selecting = (...select) => ({ metadata: { name: "a", uid: "1" }, "kubeloom/partial": { select } });

test("finalizers that were not selected are never taken for none", async () => {
  const patches = [];
  const resource = { patch: async (_, patch) => patches.push(patch.metadata.finalizers) };
  for (const change of [addFinalizer, removeFinalizer])
    await expect(change(resource, selecting("spec"), "example.com/a")).rejects.toThrow(/"metadata.finalizers"/);
  await addFinalizer(resource, selecting("metadata"), "example.com/a");
  expect(patches).toEqual([["example.com/a"]]);
});

test("nor are owners", () => {
  const owners = new Owners({ apiVersion: "v1", kind: "Pod" });
  expect(() => owners.keysOf(selecting("spec"), undefined, false)).toThrow(/"metadata.ownerReferences"/);
  expect(owners.keysOf(selecting("metadata.ownerReferences"), undefined, false)).toEqual([]);
});
