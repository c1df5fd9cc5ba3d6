import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { withoutIgnored } from "../src/apply/ignore-fields.ts";
import { configFinder } from "../src/manifest-config.ts";
import { jsonPath } from "../src/query/jsonpath.ts";
import { whyRefused } from "../src/spec-check.ts";
import { ruleConditions } from "../src/status/condition-rules.ts";
import { feedbackOf } from "../src/status/feedback.ts";

const meta = { ordinal: 0, group: "", version: "v1", kind: "Pod", resource: "pods", namespace: "ns", name: "web-1" };
const pod = {
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name: "web-1", annotations: { "example.com/a": "<1>", b: "2" } },
  spec: {
    ratio: 0.5,
    containers: [
      { name: "app", image: "app:1", port: 80, tty: true },
      { name: "side-a", image: "a:1", port: 81 },
      { name: "side-b)", image: "b:1", port: 82 },
    ],
  },
  status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
};

describe("JSONPath", () => {
  test.for([
    ["$.spec.containers[-1].port", [82]],
    [".spec.containers[0:2].port", [80, 81]],
    [".spec.containers[::2].port", [80, 82]],
    [".spec.containers[2,0].port", [82, 80]],
    [".spec.containers[0]['name','port']", ["app", 80]],
    [".spec.containers[?(@.port>=81)].port", [81, 82]],
    [".spec.containers[?(@.name != 'app')].port", [81, 82]],
    ['.spec.containers[?(@.name=="side-b)")].port', [82]],
    [".spec.containers[?(@.tty)].port", [80]],
    [".spec.containers[?(@.tty==true)].port", [80]],
    ["..port", [80, 81, 82]],
    [".metadata.annotations.*", ["2", "<1>"]],
    [".metadata.annotations['example\\.com/a']", ["<1>"]],
    [".metadata.annotations['example.com/a']", []],
    [".metadata.constructor", []],
    [".nope[0].x", []],
  ])("%s", ([path, matches]) => expect(jsonPath(path)(pod)).toEqual(matches));

  test.for([
    ["{.spec}", "unrecognized character in action: U+007B '{'"],
    ["spec.ratio", "unrecognized identifier spec"],
    [".spec[0]", "map[string]interface {} is not array or slice"],
    [".spec.containers[a]", "invalid array index a"],
    [".spec.containers[0", "unterminated array"],
    [".spec.containers[1:9]", "array index out of bounds: index 8, length 3"],
    [".spec.containers[?(@.port=='80')]", "incompatible types for comparison"],
    [".spec.containers[?(@.port=80)]", "unrecognized filter operator ="],
  ])("%s fails", ([path, message]) => expect(() => jsonPath(path)(pod)).toThrow(message));
});

test("feedback reports a repeated name and an oversized value, and keeps the rest", () => {
  const jsonPaths = [
    { name: "PodPhase", path: ".kind" },
    { name: "notes", path: ".metadata.annotations" },
    { name: "ratio", path: ".spec.ratio" },
    { name: "all", path: ".spec" },
  ];
  const rules = [{ type: "WellKnownStatus" }, { type: "JSONPaths", jsonPaths }];
  const { values, condition } = feedbackOf(pod, meta, rules, { rawJson: true, maxRawBytes: 60 });
  expect(values.map(({ name, fieldValue }) => [name, fieldValue.string ?? fieldValue.jsonRaw])).toEqual([
    ["PodReady", "True"],
    ["PodPhase", "Running"],
    ["notes", '{"b":"2","example.com/a":"\\u003c1\\u003e"}'],
    ["ratio", "0.5"],
  ]);
  expect(condition.message).toMatch(
    /more than one value is called PodPhase, .* name all is larger than the maximum length 60/,
  );
});

test("a path that fails on a Secret does not quote its data", () => {
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, data: { password: "aHVudGVyMg" } };
  const rules = [{ type: "JSONPaths", jsonPaths: [{ name: "a", path: '.data[?(@.user=="a")]' }] }];
  const { condition } = feedbackOf(secret, { ...meta, kind: "Secret", resource: "secrets" }, rules, {});
  expect(condition.message).toMatch(/cannot be filtered/);
  expect(condition.message).not.toContain("aHVudGVyMg");
});

describe("ignoreFields", () => {
  const names = (rule) => withoutIgnored(pod, [rule]).spec.containers.map((each) => Object.keys(each).join());

  test.for([
    [
      { jsonPaths: [".spec.containers[?(@.name=='app')].tty", ".spec.containers[*].port", ".spec.containers[7].x"] },
      ["name,image", "name,image", "name,image"],
    ],
    [
      { jsonPointers: ["/spec/containers/0", "/spec/containers/0/port", "/no/such"] },
      ["name,image", "name,image,port"],
    ],
    [{ jqPathExpressions: ['.spec.containers[] | select(.name | startswith("side"))'] }, ["name,image,port,tty"]],
    [
      { jqPathExpressions: ['.spec.containers[] | select(.port > 80 and (.name == "side-a" | not)) | .image, .port'] },
      ["name,image,port,tty", "name,image,port", "name"],
    ],
    [
      { jqPathExpressions: ['.["spec"].containers[-1]."image"', ".nope[]?"] },
      ["name,image,port,tty", "name,image,port", "name,port"],
    ],
    [
      { condition: "OnSpokeChange", jsonPointers: ["/spec/containers/0"] },
      ["name,image,port,tty", "name,image,port", "name,image,port"],
    ],
  ])("%j", ([rule, left]) => expect(names(rule)).toEqual(left));

  test("a key with dots and slashes can be named in every form", () => {
    for (const rule of [
      { jsonPaths: [".metadata.annotations.example\\.com/a"] },
      { jsonPointers: ["/metadata/annotations/example.com~1a"] },
      { jqPathExpressions: ['.metadata.annotations["example.com/a"]'] },
    ])
      expect(withoutIgnored(pod, [rule]).metadata.annotations).toEqual({ b: "2" });
  });

  test.for([
    [{ jqPathExpressions: [".spec | to_entries"] }, "unsupported jq"],
    [{ jqPathExpressions: [".spec.ratio == 1"] }, "does not name fields"],
    [{ jsonPointers: ["/spec/containers/3"] }, "has no item"],
    [{ jsonPointers: ["spec"] }, "must start with a slash"],
    [{ jsonPaths: [".spec.containers[0]"] }, "must end in the name of a field"],
    [{ jsonPointers: ["/metadata/name"] }, "cannot be ignored"],
  ])("%j is refused", ([rule, message]) => expect(() => names(rule)).toThrow(message));
});

describe("condition rules", () => {
  const run = (rule, object = pod) => ruleConditions(object, meta, [{ condition: "X", type: "CEL", ...rule }])[0];

  test.for([
    "object.spec.containers[0].port + 1 == 81 && object.spec.ratio < 1",
    "hasConditions(object.status) && !hasConditions(object.spec) && has(object.status.phase) && !has(object.status.nope)",
    "'WEB'.matches('(?i)^web$') && matches('a matches(', 'matches[(]') && 'a1b22'.findAll('[0-9]+')[1] == '22' && 'a'.find('b') == ''",
    "object.?status.?nope.orValue('none') == 'none'",
    "object.spec.containers.map(c, c.port).sum() == 243 && [3, 1].min() == 1 && [3, 1].max() == 3 && [1, 2].isSorted()",
    "object.metadata.name.replace('-', '$&').matches('^web[$]&1$') && 'b' in object.metadata.annotations",
    "'abc'.charAt(1) == 'b' && 'abc'.reverse() == 'cba' && [1, 2, 1].indexOf(2) == 1 && [1, 2, 1].lastIndexOf(1) == 2",
  ])("%s", (expression) =>
    expect(run({ celExpressions: [expression] })).toMatchObject({ status: true, message: "Manifest is X" }),
  );

  test("the message is the first that is not empty", () => {
    const rule = { celExpressions: ["true", "false"], message: "plain" };
    expect(run({ ...rule, messageExpression: "result ? 'yes' : object.status.phase" }).message).toBe("Running");
    expect(run({ ...rule, messageExpression: "''" }).message).toBe("plain");
    expect(run({ ...rule, message: "" }).message).toBe("Manifest is not X");
  });

  test("a Pod is Complete once it has ended, and other well-known conditions yield nothing", () => {
    const rule = { condition: "Complete", type: "WellKnownConditions" };
    expect(run(rule)).toMatchObject({ status: false, message: "Pod is in phase Running" });
    expect(run(rule, { status: { phase: "Failed" } })).toMatchObject({ status: true });
    expect(run({ ...rule, condition: "Ready" })).toBeUndefined();
  });

  test.for([
    ["object.status.phase", "expected bool result, got string"],
    ["1 +", "unexpected"],
    ["object.spec.containers[5] == 1", "index out of bounds: 5"],
    [`${"object.spec.containers.all(c, ".repeat(30)}true${")".repeat(30)}`, "took longer than"],
  ])("%s is an expression error", ([expression, message]) =>
    expect(run({ celExpressions: [expression] })).toMatchObject({
      status: false,
      reason: "ConditionRuleExpressionError",
      message: expect.stringContaining(message),
    }),
  );
});

describe("manifest configs", () => {
  const entry = (name, more) => ({ resourceIdentifier: { resource: "pods", namespace: "*", name }, ...more });

  test("the first strategy and rules win, and the last scrape type", () => {
    const [feedbackRules, updateStrategy] = [[{ type: "WellKnownStatus" }], { type: "ReadOnly" }];
    const exact = {
      resourceIdentifier: { resource: "pods", namespace: "ns", name: "web-1" },
      updateStrategy: { type: "Update" },
    };
    const find = configFinder([
      entry("w*", { updateStrategy }),
      exact,
      entry("*", { feedbackRules, feedbackScrapeType: "Watch" }),
    ]);
    expect(find(meta)).toEqual({ updateStrategy, feedbackRules, feedbackScrapeType: "Watch" });
    expect(configFinder([entry("*", { feedbackScrapeType: "Watch" })])(meta)).toEqual({});
  });

  test("a star stands for any run of characters", async () => {
    const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 6 });
    for (const [name, pattern] of await fc.sample(fc.tuple(text("ab"), text("ab*")), { seed: 1, numRuns: 2000 })) {
      const found = configFinder([entry(pattern, { updateStrategy: {} })])({ ...meta, name });
      const expected = new RegExp(`^${pattern.replaceAll("*", ".*")}$`).test(name);
      expect(found.updateStrategy !== undefined, `${name} against ${pattern}`).toBe(expected);
    }
  });

  test.for([
    [{ future: 1 }, "spec.future is not supported"],
    [
      { deleteOption: { propagationPolicy: "Background" } },
      'spec.deleteOption.propagationPolicy "Background" is not supported',
    ],
    [{ manifestConfigs: [entry("a", { updateStrategy: { type: "Recreate" } })] }, '"Recreate" is not supported'],
    [
      { manifestConfigs: [entry("a", { updateStrategy: { serverSideApply: { fieldManager: "kubectl" } } })] },
      "must match ^work-agent",
    ],
    [{ manifestConfigs: [null] }, "spec.manifestConfigs[0] must be of type object"],
    [{ manifestConfigs: [{}] }, "resourceIdentifier is required"],
    [{ executor: { subject: { type: "User" } } }, '"User" is not supported'],
    [
      { manifestConfigs: [entry("a", { conditionRules: [{ condition: "Deleted", type: "CEL" }] })] },
      'cannot be called "Deleted"',
    ],
    [
      { manifestConfigs: [entry("a", { conditionRules: [{ condition: "a b", type: "CEL" }] })] },
      'cannot be called "a b"',
    ],
  ])("%j is refused", ([spec, message]) => expect(whyRefused(spec)).toContain(message));

  test("a missing CEL function's name inside a string is only text", () => {
    const conditionRules = [{ condition: "A", type: "CEL", celExpressions: ["object.a == 'quantity(1)'"] }];
    expect(
      whyRefused({ manifestConfigs: [entry("a", { conditionRules, feedbackScrapeType: "", feedbackRules: null })] }),
    ).toBeUndefined();
  });
});
