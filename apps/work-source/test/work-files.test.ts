import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { scratchDirectory } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readWorks } from "../src/work-files.ts";

let scratch;
beforeAll(async () => (scratch = await scratchDirectory()));
afterAll(() => scratch.remove());

const yaml = (name, rest = "") => `apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: ${name}
  namespace: cluster1
spec:
  workload:
    manifests:
      - apiVersion: v1
        kind: Secret
        metadata: {name: s}
${rest}`;

async function read(content, clusters = []) {
  const path = join(scratch.path, "work.yaml");
  await writeFile(path, content);
  return readWorks([path], clusters);
}

test("several documents, with a BOM, CRLF, comments and empty ones, give what a JSON List gives", async () => {
  const works = await read(
    `\ufeff# note\n---\n${yaml("a")}---\n# nothing\n---\n${yaml("b")}---\n`.replaceAll("\n", "\r\n"),
  );
  expect(works.map(({ metadata }) => metadata.name)).toEqual(["a", "b"]);
  expect(await read(JSON.stringify({ apiVersion: "v1", kind: "List", items: works }, undefined, "\t"))).toEqual(works);
});

test("UTF-16 with a byte-order mark, as PowerShell writes it, gives the same works", async () => {
  const text = yaml("a", "        data: café");
  expect(await read(Buffer.from(`\ufeff${text}`, "utf16le"))).toEqual(await read(text));
});

test("values mean what they mean to kubectl", async () => {
  const values =
    "{<<: {merged: 1}, mode: 0644, new: 0o644, flag: yes, day: 2026-01-01, port: 22:22, size: 1e3, half: .5, dot: ., version: 1.2.3, word: e5}";
  const [{ spec }] = await read(yaml("a", `        values: ${values}`));
  expect(spec.workload.manifests[0].values).toEqual({
    merged: 1,
    mode: 420,
    new: 420,
    flag: true,
    day: "2026-01-01",
    port: "22:22",
    size: 1000,
    half: 0.5,
    dot: ".",
    version: "1.2.3",
    word: "e5",
  });
});

test("a work with no namespace goes to each cluster given, and a folder gives all its files", async () => {
  const folder = join(scratch.path, "works");
  await mkdir(folder);
  await writeFile(join(folder, "a.yml"), yaml("a").replace("  namespace: cluster1\n", ""));
  await writeFile(join(folder, "notes.txt"), "not a work");
  expect((await readWorks([folder], ["x", "y"])).map(({ metadata }) => metadata.namespace)).toEqual(["x", "y"]);
});

test.each([
  ["# empty", "holds no work"],
  ["- a", "must be a ManifestWork or a List"],
  ["apiVersion: v1\nkind: ConfigMap", "kind must be ManifestWork"],
  [yaml("a.b"), "metadata.name must be"],
  [yaml("a").replace("  namespace: cluster1\n", ""), "metadata.namespace is missing"],
  [yaml("a").replace("spec:", "  labels: {version: 1}\nspec:"), 'metadata.labels["version"] must be a string'],
  [yaml("a").replace("{name: s}", "{}"), "spec.workload.manifests[0].metadata.name is missing"],
  [yaml("a", "      - {apiVersion: v1, kind: Secret, metadata: {name: s}}"), "manifests[1] names the same object"],
  [yaml("a", "  deleteOptions: {}"), "spec.deleteOptions is not a known field"],
  [yaml("a", "  deleteOption: {propagationPolicy: orphan}"), "spec.deleteOption.propagationPolicy must be one of"],
  [
    yaml("a", "  manifestConfigs: [{resourceIdentifier: {name: s}}]"),
    "manifestConfigs[0].resourceIdentifier.resource is missing",
  ],
  [yaml("a", "        count: 9007199254740993"), "count is a number that cannot be sent exactly"],
  [yaml("a", '        data: {token: "hunter2}'), "is not valid YAML or JSON"],
  [yaml("a", "        kind: ConfigMap"), "duplicate key at line 12"],
  [yaml("a", "        data: *hunter2"), "alias"],
  [yaml("a", `        data: ${"x".repeat(520_000)}`), "the limit is 512000"],
  [`${yaml("a")}---\n${yaml("a")}`, "line 13: metadata.name repeats"],
  [yaml("a", "        data: &hunter2 [*hunter2]"), "alias"],
  [Buffer.from(yaml("a"), "utf16le"), "save it as UTF-8"],
  [Buffer.from(yaml("a", "        data: café"), "latin1"), "save it as UTF-8"],
])("a bad file is named, with its fault and none of its values (%#)", async (content, fault) => {
  const { message } = await read(content).catch((error) => error);
  expect(message).toContain(fault);
  expect(message).toMatch(/work\.yaml(?!.*hunter2)/);
});

test("a work's own namespace is not overridden", async () => {
  await expect(read(yaml("a"), ["cluster2"])).rejects.toThrow("names another cluster");
});
