import { KubeError, type Unstructured } from "@kubeloom/client";
import { groupOf } from "@kubeloom/client/internal";
import {
  fields,
  flag,
  integer,
  invalid,
  listOf,
  mapping,
  matching,
  oneOf,
  text,
  type Mapping,
  type Shape,
} from "../shape.ts";
import { WORK_SPEC_SCHEMA, type Schema } from "./schema.ts";
import type { WorkSpec } from "./types.ts";

const MAX_MANIFEST_BYTES = 500 * 1024;

function shapeOf({ type, properties, required, items, enum: choices, pattern }: Schema): Shape {
  if (properties) {
    const members = Object.entries(properties).map(([name, member]) => [name, shapeOf(member)] as const);
    return fields(Object.fromEntries(members), required);
  }
  if (items) return listOf(shapeOf(items));
  if (choices) return oneOf(...choices);
  if (pattern) return matching(new RegExp(pattern), `a match for ${pattern}`);
  return type === "string" ? text : type === "integer" ? integer : type === "boolean" ? flag : mapping;
}

const manifest: Shape<Unstructured> = (value, path, strict) => {
  const { apiVersion, kind, metadata } = mapping(value, path, strict);
  const { name, namespace, generateName } = mapping(metadata ?? {}, `${path}.metadata`, strict);
  const needed = { kind, "metadata.name": name, ...(strict && { apiVersion }) };
  if (generateName) throw invalid(`${path}.metadata.generateName`, "is not allowed");
  for (const [field, given] of Object.entries(needed))
    if (!text(given ?? "", `${path}.${field}`, strict)) throw invalid(`${path}.${field}`, "is missing");
  text(namespace ?? "", `${path}.metadata.namespace`, strict);
  return value as Unstructured;
};
const manifestList = listOf(manifest);

function readManifests(value: unknown, path: string, strict: boolean): Unstructured[] {
  const manifests = manifestList(value ?? [], path, strict);
  if (manifests.length === 0) throw invalid(path, "must hold at least one object");
  // Less the brackets and commas of the list.
  const bytes = Buffer.byteLength(JSON.stringify(manifests)) - manifests.length - 1;
  if (bytes > MAX_MANIFEST_BYTES)
    throw new KubeError("LIMIT_EXCEEDED", `${path} is ${bytes} bytes, and the limit is ${MAX_MANIFEST_BYTES}.`);
  return manifests;
}

const specShape = shapeOf(WORK_SPEC_SCHEMA) as Shape<WorkSpec>;
const { workload: _, executor: executorSchema, ...optionSchemas } = WORK_SPEC_SCHEMA.properties!;
// The wire has "executer" for the spec's "executor".
const bundleShape = shapeOf({
  type: "object",
  properties: { ...optionSchemas, executer: executorSchema! },
}) as Shape<Mapping>;

/** Checks a spec as a hub's CRD and webhook would. */
export function checkSpec(value: unknown): WorkSpec {
  const spec = specShape(value ?? {}, "spec", true);
  const path = "spec.workload.manifests";
  const seen = new Map<string, number>();
  readManifests(spec.workload?.manifests, path, true).forEach(({ apiVersion = "", kind, metadata }, at) => {
    const key = JSON.stringify([groupOf(apiVersion), kind, metadata?.namespace ?? "", metadata?.name]);
    if (seen.has(key)) throw invalid(`${path}[${at}]`, `names the same object as ${path}[${seen.get(key)}]`);
    seen.set(key, at);
  });
  if (spec.executor?.subject && !spec.executor.subject.serviceAccount)
    throw invalid("spec.executor.subject.serviceAccount", "is missing");
  return spec;
}

export function encodeSpec({ workload, deleteOption, manifestConfigs, executor }: WorkSpec = {}): unknown {
  return { manifests: workload?.manifests, deleteOption, manifestConfigs, executer: executor };
}

/** Fields that we do not know are passed on, so that an agent can refuse the work instead of ignoring them. */
export function decodeSpec(data: unknown): WorkSpec {
  const { manifests, executer, ...others } = bundleShape(data, "", false);
  const workload = { manifests: readManifests(manifests, "manifests", false) };
  return { executor: executer, ...others, workload } as WorkSpec;
}
