import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Indexer, matcher } from "../src/index.ts";

const word = fc.constantFrom("a", "b", "1", "2");
const key = fc.nat(150).map(String);
const object = fc.record({
  metadata: fc.record({ namespace: word, labels: fc.dictionary(fc.constantFrom("x", "y"), word) }),
  tags: fc.array(word, { maxLength: 3 }),
  spec: fc.record({ node: word, on: fc.boolean() }, { requiredKeys: [] }),
});
const query = fc.record(
  {
    namespace: word,
    labelSelector: fc.constantFrom("x=a", "x in (a,b),y", "!x", "x!=a", "y>1", "x notin (a),y=b", "z=a", "y"),
    fieldSelector: fc.constantFrom("spec.node=a", "spec.node=", "spec.node!=", "spec.node!=b", "spec.on=false"),
  },
  { requiredKeys: [] },
);
const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ set: key, object }) },
  { weight: 2, arbitrary: fc.record({ remove: key }) },
  { weight: 2, arbitrary: fc.record({ query, tag: word }) },
  fc.record({ reindex: fc.constant(true) }),
);

test("indexes and queries equal a scan", async () => {
  await fc.assert(
    fc.property(fc.array(step, { minLength: 150, maxLength: 300 }), (steps) => {
      const tags = (each) => each.tags;
      const indexer = new Indexer({ indexes: { tags } });
      const model = new Map();
      const ids = (objects) => objects.map(({ id }) => Number(id)).sort((a, b) => a - b);
      for (const each of steps) {
        if ("set" in each) {
          const stored = { ...each.object, id: each.set };
          expect(indexer.set(each.set, stored)).toBe(model.get(each.set));
          model.set(each.set, stored);
        } else if ("remove" in each) {
          indexer.delete(each.remove);
          model.delete(each.remove);
        } else if ("reindex" in each) {
          indexer.removeIndex("tags");
          indexer.addIndex("tags", tags);
        } else {
          const all = [...model.values()];
          expect(ids(indexer.list(each.query))).toEqual(ids(all.filter(matcher(each.query))));
          expect(ids(indexer.byIndex("tags", each.tag))).toEqual(ids(all.filter((one) => one.tags.includes(each.tag))));
          expect(new Set(indexer.indexValues("tags"))).toEqual(new Set(all.flatMap(tags)));
        }
      }
      expect(indexer.size).toBe(model.size);
    }),
    { seed: 11, numRuns: 40 },
  );
});

test("a selective query looks only at what it returns", () => {
  let looks = 0;
  const indexer = new Indexer();
  for (let at = 0; at < 5000; at++) {
    const metadata = {
      name: `p${at}`,
      namespace: `n${at % 2}`,
      labels: { app: `a${at % 1000}`, ...(at < 3 && { rare: "x" }) },
    };
    indexer.set(`k${at}`, {
      get metadata() {
        looks++;
        return metadata;
      },
    });
  }
  for (const each of [
    { namespace: "n1", labelSelector: "app=a1" },
    { labelSelector: "rare" },
    { fieldSelector: "metadata.name=p7" },
  ]) {
    const { length } = indexer.list(each);
    looks = 0;
    expect(indexer.list(each)).toHaveLength(length);
    expect(looks).toBeLessThanOrEqual(2 * length);
  }
});

test("queries by ever new labels stay right as their indexes are dropped", () => {
  const indexer = new Indexer();
  for (let at = 0; at < 100; at++) indexer.set(`k${at}`, { metadata: { labels: { [`l${at}`]: "x" } } });
  for (let at = 0; at < 200; at++)
    expect(indexer.list({ labelSelector: `l${at % 100}=x` })).toEqual([indexer.get(`k${at % 100}`)]);
});

test("an index function that throws changes nothing", () => {
  const indexer = new Indexer({ indexes: { first: (each) => [each.a], second: (each) => [each.b.toString()] } });
  const good = { a: "1", b: 1 };
  indexer.set("k", good);
  expect(() => indexer.set("k", { a: "2" })).toThrow(TypeError);
  expect([indexer.get("k"), indexer.byIndex("first", "1"), indexer.byIndex("first", "2")]).toEqual([good, [good], []]);
});

test("misuse of an index is named", () => {
  const indexer = new Indexer({ indexes: { node: () => "n1" } });
  expect(() => indexer.byIndex("zone", "a")).toThrow('no index called "zone"');
  expect(() => indexer.addIndex("node", () => [])).toThrow("already");
  expect(() => indexer.set("k", {})).toThrow("must return an array");
});
