import { expect, test } from "vitest";
import { joinClusterKey, matcher, objectKey, SelectorError, splitClusterKey, splitKey } from "../src/index.ts";
import { formatLabelSelector } from "../src/internal.ts";

const pod = {
  metadata: { name: "web", namespace: "a", labels: { app: "web", "example.com/tier": "2", empty: "", in: "in" } },
  spec: { nodeName: "n1", priority: 5, note: "a,b=c\\" },
};

test.each([
  ["", true],
  ["app=web", true],
  [" app == web , example.com/tier ", true],
  ["app!=web", false],
  ["missing!=web", true],
  ["app in (db, web)", true],
  ["app notin (db,web)", false],
  ["missing notin (a)", true],
  ["empty=", true],
  ["missing=", false],
  ["empty in ()", true],
  ["empty in (a,)", true],
  ["in in (in)", true],
  ["!missing,!constructor", true],
  ["toString", false],
  ["example.com/tier>1,example.com/tier<3", true],
  ["example.com/tier>2", false],
  ["app>1", false],
  [{}, true],
  [{ matchLabels: { app: "web" }, matchExpressions: [{ key: "x", operator: "DoesNotExist" }] }, true],
  [{ matchExpressions: [{ key: "app", operator: "NotIn", values: ["web"] }] }, false],
])("the label selector %j gives %s, also after formatting", (labelSelector, expected) => {
  expect(matcher({ labelSelector })(pod)).toBe(expected);
  expect(matcher({ labelSelector: formatLabelSelector(labelSelector) })(pod)).toBe(expected);
});

test.each([
  ["app=web,", "expected a label key, found the end"],
  ["app web", 'found "web"'],
  ["app in web", 'expected "("'],
  ["app in (a b)", 'expected "," or ")"'],
  ["!app=web", 'expected ","'],
  ["a/b/c=d", '"a/b/c" is not a valid label key'],
  ["app=-x", '"-x" is not a valid label value'],
  ["app>x", '"x" is not an integer'],
  [{ app: "web" }, "put labels under matchLabels"],
  [{ matchLabels: { app: "a,b=c" } }, "not a valid label value"],
  [{ matchExpressions: [{ key: "a", operator: "In" }] }, "needs values"],
  [{ matchExpressions: [{ key: "a", operator: "Exists", values: ["b"] }] }, "takes no values"],
  [{ matchExpressions: [{ key: "a", operator: "in", values: ["b"] }] }, "is not one of"],
])("the label selector %j is refused", (labelSelector, why) => {
  expect(() => matcher({ labelSelector })).toThrow(SelectorError);
  expect(() => matcher({ labelSelector })).toThrow(why);
});

test("equal selectors format alike", () => {
  expect(formatLabelSelector("b in (y,x), a==1")).toBe("a=1,b in (x,y)");
  expect(formatLabelSelector({ matchLabels: { a: "1" } })).toBe("a=1");
});

test.each([
  ["spec.nodeName=n1,metadata.namespace==a", true],
  ["spec.nodeName!=n1", false],
  ["spec.nodeName!=", true],
  ["status.phase=", true],
  ["spec.priority=5", true],
  ["spec.hostNetwork=false", true],
  ["spec.hostNetwork=true", false],
  ["spec.constructor.name=Object", false],
  ["spec.note=a\\,b\\=c\\\\", true],
])("the field selector %j gives %s", (fieldSelector, expected) => {
  expect(matcher({ fieldSelector })(pod)).toBe(expected);
});

test.each(["spec.nodeName", "=a", "a=b=c", "a=\\x", "a in (b)"])(
  "the field selector %j is refused",
  (fieldSelector) => {
    expect(() => matcher({ fieldSelector })).toThrow(SelectorError);
  },
);

test("keys split into what they were joined from", () => {
  expect(splitKey(objectKey(pod))).toEqual({ namespace: "a", name: "web" });
  expect(splitKey("system:a|b")).toEqual({ name: "system:a|b" });
  for (const cluster of ["root", "arn:aws:eks:x:cluster/a", "a|b%7C%"]) {
    expect(splitClusterKey(joinClusterKey(cluster, "a/b|c"))).toEqual({ cluster, key: "a/b|c" });
  }
});
