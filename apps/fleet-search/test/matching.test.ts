import * as fc from "fast-check";
import { expect, test } from "vitest";
import { rowMatcher } from "../src/catalog/filter.ts";
import { comparer, decodePlace, encodePlace, ORDERS } from "../src/catalog/order.ts";
import { toRow } from "../src/catalog/row.ts";
import { Shelf } from "../src/catalog/shelf.ts";
import { ruleOf } from "../src/hub/rule.ts";

const cluster = { metadata: { name: "one", labels: { env: "prod" } }, spec: { provider: "aws", zones: ["a", "b"] } };
const field = (key, operator, ...values) => ({ fieldSelector: { matchExpressions: [{ key, operator, values }] } });

test.each([
  [{}, true],
  [{ clusterNames: [] }, true],
  [{ clusterNames: ["on"] }, false],
  [{ clusterNames: ["one"], exclude: ["one"] }, false],
  [{ labelSelector: {} }, true],
  [{ labelSelector: { matchLabels: { env: "prod" } }, clusterNames: ["two"] }, false],
  [{ labelSelector: { matchExpressions: [{ key: "tier", operator: "DoesNotExist" }] } }, true],
  [field("provider", "In", "aws", "gcp"), true],
  [field("provider", "NotIn", "aws"), false],
  [field("region", "In", ""), false],
  [field("region", "NotIn", "north"), true],
  [field("region", "Exists"), false],
  [field("region", "DoesNotExist"), true],
  [field("zone", "In", "b", "c"), true],
  [field("zone", "NotIn", "b", "c"), false],
  [field("zone", "NotIn", "c"), true],
])("the affinity %j picks the cluster: %s", (targetCluster, picked) => {
  const { picks, problems } = ruleOf({ spec: { targetCluster } });
  expect([picks(cluster), problems]).toEqual([picked, []]);
});

test("the older spec.zone counts as a zone", () => {
  expect(ruleOf({ spec: { targetCluster: field("zone", "In", "z") } }).picks({ spec: { zone: "z" } })).toBe(true);
});

test.each([
  field("provider", "NotIn"),
  field("size", "NotIn", "x"),
  { labelSelector: { matchLabels: { "a b": "c" } } },
])("the malformed affinity %j picks nothing, and says why", (targetCluster) => {
  const { picks, problems } = ruleOf({ spec: { targetCluster } });
  expect([picks(cluster), problems]).toEqual([false, [expect.stringContaining("spec.targetCluster")]]);
});

test("a malformed selector spoils no other", () => {
  const resourceSelectors = [
    { apiVersion: "a/b/c", kind: "X" },
    { apiVersion: "v1", kind: "Pod" },
  ];
  expect(ruleOf({ spec: { resourceSelectors } })).toMatchObject({
    resources: [{ kind: "Pod" }],
    problems: [expect.stringContaining("[0]")],
  });
});

test("pages, one after another, equal a filter and a sort of everything", async () => {
  const make = (id, version) =>
    toRow(`c/${id % 5}`, {
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        name: `p${id % 401}`,
        namespace: `n${id % 3}`,
        creationTimestamp: `t${(id * version) % 7}`,
        labels: { rare: `${(id + version) % 50}` },
      },
    });
  const filters = fc.record(
    {
      clusters: fc.constant(new Set(["c/1", "c/4"])),
      namespace: fc.constant("n2"),
      nameContains: fc.constantFrom("1", "40"),
      labelSelector: fc.constantFrom("rare=3", "rare!=3"),
    },
    { requiredKeys: [] },
  );
  const orders = fc.record({ by: fc.constantFrom(...Object.keys(ORDERS)), descending: fc.boolean() });
  const runs = fc.array(fc.record({ from: fc.nat(1500), length: fc.nat(900), version: fc.nat(3) }), {
    minLength: 1,
    maxLength: 6,
  });
  await fc.assert(
    fc.property(
      fc.oneof(filters, fc.constant({ name: "p7" })),
      orders,
      runs,
      fc.integer({ min: 5, max: 300 }),
      (filter, order, changes, count) => {
        const shelf = new Shelf();
        shelf.find({}, { order, count });
        for (const { from, length, version } of changes)
          for (let id = from; id < from + length; id++) shelf.put(`${id}`, version > 0 ? make(id, version) : undefined);
        const paged = [];
        let page = shelf.find(filter, { order, count });
        while (page.length > 0) {
          paged.push(...page);
          const after = decodePlace(order, encodePlace(order, page.at(-1)));
          page = shelf.find(filter, { order, count, after });
        }
        expect(paged).toEqual(shelf.rows.list().filter(rowMatcher(filter)).sort(comparer(order)));
      },
    ),
    { seed: 5, numRuns: 80 },
  );
});
