import { expect, test } from "vitest";
import { patchStatus, runOperator, withFinalizer } from "../src/index.ts";
import { useCluster } from "./support.ts";

const setUp = useCluster();

test("a second patchStatus from the same object is not lost where it restores that object's value", async () => {
  const { websites, createSite } = await setUp();
  const site = await patchStatus(websites, await createSite("a"), () => ({ phase: "Ready" }));
  await patchStatus(websites, site, () => ({ phase: "Working" }));
  await patchStatus(websites, site, () => ({ phase: "Ready" }));
  expect((await websites.get(site)).status).toEqual({ phase: "Ready" });
});

test("patchStatus takes an async function, and one that edits the status in place", async () => {
  const { websites, createSite } = await setUp();
  const site = await patchStatus(websites, await createSite("a"), async () => ({ counts: { a: 1 } }));
  await patchStatus(websites, site, ({ status }) => {
    status.counts.b = 2;
    return status;
  });
  expect((await websites.get(site)).status).toEqual({ counts: { a: 1, b: 2 } });
});

test("a change to the status that the server would ignore is refused", async () => {
  const { websites, createSite } = await setUp();
  const site = await createSite("a");
  const setPhase = (draft) => ({ ...draft, status: { phase: "Ready" } });
  await expect(websites.patch(site, { status: { phase: "Ready" } })).rejects.toThrow(/subresource: "status"/);
  await expect(websites.modify(site, setPhase)).rejects.toThrow(/subresource: "status"/);
  expect((await websites.modify(site, setPhase, { subresource: "status" })).status).toEqual({ phase: "Ready" });
  expect((await websites.modify(site, (draft) => draft.spec.replicas++)).spec.replicas).toBe(2);
});

test("a refused patch names the field, and does not quote the object", async () => {
  const { websites, createSite } = await setUp();
  const site = await createSite("a", { annotations: { note: 'a "long" text' } });
  const error = await websites.patch(site, { spec: { replica: 2 } }).catch((thrown) => thrown);
  expect(error.message).toContain('unknown field "spec.replica"');
  expect(error.message + JSON.stringify(error.status)).not.toContain("long");
});

test("a misspelt step or option is an error before anything is stored", async () => {
  const { websites, createSite } = await setUp();
  const site = await createSite("a");
  await expect(withFinalizer(websites, site, "a.b/c", { apply() {}, cleanUp() {} })).rejects.toThrow(/"cleanUp"/);
  await expect(withFinalizer(websites, site, "a.b/c", { apply() {} })).rejects.toThrow(/needs both/);
  expect((await websites.get(site)).metadata.finalizers).toBeUndefined();
  await expect(runOperator({ controllers: [], leaderelection: {} })).rejects.toThrow(/"leaderelection"/);
});
