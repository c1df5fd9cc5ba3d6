import { readdirSync, readFileSync } from "node:fs";
import { share } from "@kubeloom/informer/internal";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compareVersions, convertV1beta1ToV1, selectVersions } from "../src/index.ts";

const directory = new URL("fixtures/conversion/", import.meta.url);
const read = (name) => JSON.parse(readFileSync(new URL(name, directory), "utf8"));
const casesWith = (ending) =>
  readdirSync(directory).flatMap((file) => (file.endsWith(ending) ? file.split(".")[0] : []));
const minimal = (spec = {}) => ({
  metadata: { name: "cats.example.com" },
  spec: { group: "example.com", version: "v1", names: { kind: "Cat", plural: "cats" }, ...spec },
});

describe("convertV1beta1ToV1", () => {
  test.each(casesWith(".v1beta1.json"))("equals the server on %s, and leaves its input alone", (name) => {
    const frozen = share(read(`${name}.v1beta1.json`));
    expect(convertV1beta1ToV1(frozen)).toStrictEqual(read(`${name}.v1.json`));
  });

  test.each(casesWith(".submitted.json"))("applies the server's defaults to %s", (name) => {
    expect(convertV1beta1ToV1(read(`${name}.submitted.json`)).spec).toStrictEqual(read(`${name}.v1.json`).spec);
  });

  test("a CRD from before preserveUnknownFields keeps its unknown fields", () => {
    expect(convertV1beta1ToV1(minimal())).toStrictEqual({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "cats.example.com" },
      spec: {
        group: "example.com",
        names: { kind: "Cat", plural: "cats", singular: "cat", listKind: "CatList" },
        scope: "Namespaced",
        versions: [{ name: "v1", served: true, storage: true }],
        conversion: { strategy: "None" },
        preserveUnknownFields: true,
      },
      status: { storedVersions: ["v1"] },
    });
  });

  test("gives each version its own copy of the shared parts, which win over its own", () => {
    const input = minimal({
      validation: { openAPIV3Schema: { type: "object" } },
      selectableFields: [{ jsonPath: ".spec.a" }],
      versions: [{ name: "v1", selectableFields: [{ jsonPath: ".spec.b" }] }, { name: "v2" }],
    });
    const [first, second] = convertV1beta1ToV1(input).spec.versions;
    first.schema.openAPIV3Schema.type = "changed";
    expect(second.schema).toEqual({ openAPIV3Schema: { type: "object" } });
    expect(input.spec.validation).toEqual(second.schema);
    expect(first.selectableFields).toEqual([{ jsonPath: ".spec.a" }]);
  });

  test("points an old server's selfLink at v1", () => {
    const path = (version) => `/apis/apiextensions.k8s.io/${version}/customresourcedefinitions/cats.example.com`;
    const { metadata } = convertV1beta1ToV1({ ...minimal(), metadata: { selfLink: path("v1beta1") } });
    expect(metadata.selfLink).toBe(path("v1"));
  });

  test.each([
    [null, "no spec.names.kind"],
    [{ ...minimal(), kind: "Pod" }, "its kind is Pod"],
    [read("01-version-only.v1.json"), "its apiVersion is apiextensions.k8s.io/v1."],
    [minimal({ version: "" }), "neither spec.version nor spec.versions"],
  ])("names what is wrong with other input (%#)", (input, message) => {
    expect(() => convertV1beta1ToV1(input)).toThrow(message);
  });
});

describe("versions", () => {
  const ordered = "v10 v2 v1 v11beta2 v10beta3 v3beta10 v3beta1 v12alpha1 v11alpha2 foo1 foo10 v1beta".split(" ");

  test("sort in Kubernetes' order from any order", async () => {
    await fc.assert(
      fc.property(fc.shuffledSubarray(ordered), (some) => {
        expect(some.toSorted(compareVersions)).toEqual(ordered.filter((each) => some.includes(each)));
      }),
      { seed: 1 },
    );
  });

  test("are selected by name, all by *, and the best three by default", () => {
    const resource = { versions: ordered };
    expect(selectVersions(resource)).toEqual(["v10", "v2", "v1"]);
    expect(selectVersions(resource, ["*"])).toEqual(ordered);
    expect(selectVersions(resource, ["foo1", "v7", "v2"])).toEqual(["v2", "foo1"]);
  });
});
