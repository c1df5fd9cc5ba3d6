import { startCluster } from "@kubeloom/testing";
import { expect, test } from "vitest";
import { boolean, conditions, defineCrd, integer, list, map, object, oneOf, string } from "../src/index.ts";

const widgets = { group: "example.com", version: "v1", names: { kind: "Widget", plural: "widgets" }, scope: "Cluster" };

test("a CRD holds only what was given", () => {
  expect(defineCrd({ ...widgets, schema: object({ spec: string }) })).toStrictEqual({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: "widgets.example.com" },
    spec: {
      group: "example.com",
      scope: "Cluster",
      names: { kind: "Widget", plural: "widgets" },
      versions: [
        {
          name: "v1",
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "string" } } } },
        },
      ],
    },
  });
});

test("a server accepts the CRD, and holds objects to its schema", async () => {
  await using cluster = await startCluster();
  const extra = object({}, { preserveUnknownFields: true });
  const fields = { color: oneOf("red", "blue"), sizes: list(integer), flags: map(boolean), extra };
  const schema = object({ spec: object(fields, { required: ["color"] }), status: object({ conditions }) });
  await cluster.installCrd(defineCrd({ ...widgets, schema }));
  const create = (spec) =>
    cluster.request("POST", "/apis/example.com/v1/widgets", {
      apiVersion: "example.com/v1",
      kind: "Widget",
      metadata: { generateName: "widget-" },
      spec,
    });

  const good = { color: "red", sizes: [1], flags: { any: true }, extra: { kept: 1 } };
  expect((await create({ ...good, dropped: 1 })).spec).toEqual(good);
  const bad = [{}, { color: "green" }, { color: "red", sizes: ["1"] }, { color: "red", flags: { any: 1 } }];
  await Promise.all(bad.map((spec) => expect(create(spec)).rejects.toMatchObject({ status: 422 })));
});
