import { expect, test } from "vitest";
import { checkWorkSpec, readWorkSpec, whyUnsupported } from "../src/index.ts";

const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
const holding = (...manifests) => ({ workload: { manifests } });
const configured = (config) => ({
  manifestConfigs: [{ resourceIdentifier: { resource: "secrets", name: "s" }, ...config }],
});

function codeOf(check, spec) {
  try {
    check(spec);
    return "ok";
  } catch (error) {
    expect(error.message).not.toContain("hunter2");
    return error.code;
  }
}

test.each([
  ["a good spec", {}, "ok", "ok", undefined],
  ["a wrong type", { deleteOption: "hunter2" }, "INVALID", "INVALID", "spec.deleteOption must be of type object"],
  ["an unknown field", { constructor: "hunter2" }, "INVALID", "ok", "spec.constructor is not supported"],
  ["an unknown field that is null", { paused: null }, "INVALID", "ok", undefined],
  [
    "an unknown choice",
    { deleteOption: { propagationPolicy: "hunter2" } },
    "INVALID",
    "ok",
    'spec.deleteOption.propagationPolicy "hunter2" is not supported',
  ],
  ["an empty choice", configured({ feedbackScrapeType: "" }), "INVALID", "ok", undefined],
  [
    "a missing field",
    { manifestConfigs: [{}] },
    "INVALID",
    "ok",
    "spec.manifestConfigs[0].resourceIdentifier is required",
  ],
  [
    "an empty required field",
    configured({ resourceIdentifier: { resource: "", name: "s" } }),
    "INVALID",
    "ok",
    undefined,
  ],
  ["an executor with no account", { executor: { subject: { type: "ServiceAccount" } } }, "INVALID", "ok", undefined],
  ["no manifests", holding(), "INVALID", "INVALID", undefined],
  ["a manifest with no name", holding({ ...secret, metadata: {} }), "INVALID", "INVALID", undefined],
  [
    "a generated name",
    holding({ ...secret, metadata: { name: "s", generateName: "s" } }),
    "INVALID",
    "INVALID",
    undefined,
  ],
  ["a manifest with no apiVersion", holding({ ...secret, apiVersion: null }), "INVALID", "ok", undefined],
  ["two manifests for one object", holding(secret, secret), "INVALID", "ok", undefined],
  ["too much", holding({ ...secret, data: "x".repeat(512_000) }), "LIMIT_EXCEEDED", "LIMIT_EXCEEDED", undefined],
])("%s, to an author, a peer and an agent", (_, change, author, peer, agent) => {
  const spec = { ...holding(secret), ...change };
  expect([codeOf(checkWorkSpec, spec), codeOf(readWorkSpec, spec), whyUnsupported(spec)]).toEqual([
    author,
    peer,
    agent,
  ]);
});

test.each([checkWorkSpec, readWorkSpec])("null fields are dropped, but not from a manifest (%#)", (check) => {
  const manifest = { ...secret, data: null };
  expect(check({ ...holding(manifest), ...configured({ feedbackRules: null }), executor: null })).toStrictEqual({
    ...holding(manifest),
    ...configured({}),
  });
});
