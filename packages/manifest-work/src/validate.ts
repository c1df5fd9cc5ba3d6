import { KubeError, type Unstructured } from "@kubeloom/client";
import { groupOf, isObject } from "@kubeloom/client/internal";
import { faultsOf, withoutNulls, type Fault, type ValueType } from "./faults.ts";
import { WORK_SPEC_SCHEMA } from "./schema.ts";
import type { WorkSpec } from "./types.ts";

const MANIFESTS = "spec.workload.manifests";
const MAX_MANIFEST_BYTES = 500 * 1024;

const TYPE_ADVICE: Readonly<Record<ValueType, string>> = {
  object: "must be a mapping",
  array: "must be a list",
  string: "must be a string; put it in quotes",
  integer: "must be a whole number",
  number: "must be a number",
  boolean: "must be true or false",
};

function invalid(path: string, problem: string): KubeError {
  return new KubeError("INVALID", `${path} ${problem}.`);
}

/** Words a fault for whoever wrote the work. It quotes no value, which may be a secret. */
function adviceFor(fault: Fault): string {
  switch (fault.rule) {
    case "type":
      return TYPE_ADVICE[fault.expected];
    case "enum":
      return `must be one of ${fault.choices.join(", ")}`;
    case "pattern":
      return `must be a match for ${fault.pattern}`;
    case "unknown":
      return `is not a known field; these are: ${fault.known.join(", ")}`;
    case "required":
      return "is missing";
  }
}

/** Words a fault for a condition. The work may be right, and newer than the agent. */
function conditionTextFor(fault: Fault): string {
  switch (fault.rule) {
    case "type":
      return `must be of type ${fault.expected}`;
    case "enum":
      return `"${fault.value}" is not supported`;
    case "pattern":
      return `must match ${fault.pattern}`;
    case "unknown":
      return "is not supported";
    case "required":
      return "is required";
  }
}

function firstFault(spec: unknown, matters: (fault: Fault) => boolean): Fault | undefined {
  for (const fault of faultsOf(spec, WORK_SPEC_SCHEMA, "spec")) {
    if (matters(fault)) return fault;
  }
  return undefined;
}

function requireText(value: unknown, path: string): void {
  if (typeof (value ?? "") !== "string") throw invalid(path, TYPE_ADVICE.string);
  if (!value) throw invalid(path, "is missing");
}

/** Checks what names the object. The cluster judges the rest. */
function checkManifest(manifest: Unstructured, path: string): void {
  const metadata: unknown = manifest.metadata ?? {};
  if (!isObject(metadata)) throw invalid(`${path}.metadata`, TYPE_ADVICE.object);
  if (metadata.generateName) throw invalid(`${path}.metadata.generateName`, "is not allowed");
  requireText(manifest.kind, `${path}.kind`);
  requireText(metadata.name, `${path}.metadata.name`);
  if (typeof (metadata.namespace ?? "") !== "string") throw invalid(`${path}.metadata.namespace`, TYPE_ADVICE.string);
}

function checkManifests(manifests: readonly Unstructured[]): void {
  if (manifests.length === 0) throw invalid(MANIFESTS, "must hold at least one object");
  for (const [at, manifest] of manifests.entries()) checkManifest(manifest, `${MANIFESTS}[${at}]`);
  const bracketsAndCommas = manifests.length + 1;
  const bytes = Buffer.byteLength(JSON.stringify(manifests)) - bracketsAndCommas;
  if (bytes > MAX_MANIFEST_BYTES)
    throw new KubeError("LIMIT_EXCEEDED", `${MANIFESTS} is ${bytes} bytes, and the limit is ${MAX_MANIFEST_BYTES}.`);
}

function read(value: unknown, matters: (fault: Fault) => boolean): WorkSpec {
  const fault = firstFault(value, matters);
  if (fault) throw invalid(fault.path, adviceFor(fault));
  const spec = withoutNulls(value, WORK_SPEC_SCHEMA) as WorkSpec;
  checkManifests(spec.workload?.manifests ?? []);
  return spec;
}

/**
 * Checks a spec that someone wrote, as a hub's CRD and webhook would, and gives it without its null fields. Throws
 * INVALID, naming the field, or LIMIT_EXCEEDED.
 */
export function checkWorkSpec(value: unknown): WorkSpec {
  const spec = read(value ?? {}, () => true);
  const pathOfObject = new Map<string, string>();
  for (const [at, { apiVersion = "", kind, metadata }] of (spec.workload?.manifests ?? []).entries()) {
    const path = `${MANIFESTS}[${at}]`;
    requireText(apiVersion, `${path}.apiVersion`);
    const identity = JSON.stringify([groupOf(apiVersion), kind, metadata?.namespace ?? "", metadata?.name]);
    const earlier = pathOfObject.get(identity);
    if (earlier) throw invalid(path, `names the same object as ${earlier}`);
    pathOfObject.set(identity, path);
  }
  if (spec.executor?.subject && !spec.executor.subject.serviceAccount)
    throw invalid("spec.executor.subject.serviceAccount", "is missing");
  return spec;
}

/**
 * Like `checkWorkSpec`, for a spec from a peer, which may be newer than we are. Only types, and the names and size of
 * the manifests, are checked. Unknown fields and values stay, so that an agent can refuse the work instead of ignoring
 * them.
 */
export function readWorkSpec(value: unknown): WorkSpec {
  return read(value, ({ rule }) => rule === "type");
}

/**
 * The first reason why an agent cannot carry out a spec, if there is one: a field that it does not know could change
 * what the rest means. The manifests are not looked into, since each of them fails by itself.
 */
export function whyUnsupported(spec: WorkSpec): string | undefined {
  const fault = firstFault(spec, ({ leftOut }) => !leftOut);
  return fault && `${fault.path} ${conditionTextFor(fault)}`;
}
