import { Client } from "@kubeloom/client";
import { InformerPool } from "@kubeloom/informer";
import { freePort } from "@kubeloom/testing";
import { expect, test } from "vitest";
import {
  addFinalizer,
  Controller,
  controllerOf,
  isOwnedBy,
  labelsChanged,
  removeFinalizer,
  setCondition,
  withOwner,
} from "../src/index.ts";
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
  const owner = { apiVersion: "v1", kind: "Pod", metadata: { name: "b", uid: "2" } };
  for (const helper of [controllerOf, isOwnedBy, withOwner])
    expect(() => helper(selecting("spec"), owner)).toThrow(/"metadata.ownerReferences"/);
  expect(owners.keysOf(selecting("metadata.ownerReferences"), undefined, false)).toEqual([]);
});

test("nor are labels, or a generation", () => {
  const changeOf = (...select) => ({ type: "update", object: selecting(...select), previous: selecting(...select) });
  expect(() => labelsChanged(changeOf("spec"))).toThrow(/"metadata.labels"/);
  expect(labelsChanged(changeOf("metadata.labels.app"))).toBe(false);
  expect(() => setCondition([], { type: "Ready", status: "True", reason: "Ok" }, selecting("status"))).toThrow(
    /"metadata.generation"/,
  );
});

test("a controller that owns a kind with no owners selected is refused at once", async () => {
  await using client = new Client({ server: `http://127.0.0.1:${await freePort()}` });
  const Pod = { apiVersion: "v1", kind: "Pod" };
  await using pool = new InformerPool(client, { onError() {} }).configure(Pod, { select: ["spec"] });
  expect(() => new Controller({ pool, for: Pod, owns: [Pod], reconcile() {} })).toThrow(/"metadata.ownerReferences"/);
});
