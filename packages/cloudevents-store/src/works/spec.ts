import { groupOf, KubeError, type Unstructured } from "@kubeloom/client";
import { fields, flag, integer, invalid, listOf, mapping, matching, oneOf, text, type Shape } from "../shape.ts";
import type { WorkSpec } from "./types.ts";

const MAX_MANIFEST_BYTES = 500 * 1024;

const texts = listOf(text);
const identifier = fields({ group: text, resource: text, namespace: text, name: text }, ["resource", "name"]);
const ignoreField = fields({
  condition: oneOf("OnSpokePresent", "OnSpokeChange"),
  jsonPaths: texts,
  jsonPointers: texts,
  jqPathExpressions: texts,
});
const updateStrategy = fields({
  type: oneOf("Update", "CreateOnly", "ServerSideApply", "ReadOnly"),
  serverSideApply: fields({
    force: flag,
    fieldManager: matching(/^work-agent/, 'a name that starts with "work-agent"'),
    ignoreFields: listOf(ignoreField),
  }),
});
const feedbackRule = fields(
  {
    type: oneOf("WellKnownStatus", "JSONPaths"),
    jsonPaths: listOf(fields({ name: text, path: text, version: text }, ["name", "path"])),
  },
  ["type"],
);
const conditionRule = fields(
  {
    condition: text,
    type: oneOf("WellKnownConditions", "CEL"),
    celExpressions: texts,
    message: text,
    messageExpression: text,
  },
  ["condition", "type"],
);
const manifestConfigs = listOf(
  fields(
    {
      resourceIdentifier: identifier,
      updateStrategy,
      feedbackRules: listOf(feedbackRule),
      conditionRules: listOf(conditionRule),
      feedbackScrapeType: oneOf("Poll", "Watch"),
    },
    ["resourceIdentifier"],
  ),
);
const deleteOption = fields({
  propagationPolicy: oneOf("Foreground", "Orphan", "SelectivelyOrphan"),
  selectivelyOrphans: fields({ orphaningRules: listOf(identifier) }),
  ttlSecondsAfterFinished: integer,
});
const executor = fields({
  subject: fields(
    { type: oneOf("ServiceAccount"), serviceAccount: fields({ namespace: text, name: text }, ["namespace", "name"]) },
    ["type", "serviceAccount"],
  ),
});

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

const specShape = fields({
  workload: fields({ manifests: (value) => value }),
  manifestConfigs,
  deleteOption,
  executor,
});
// The wire has "executer" for the spec's "executor".
const bundleShape = fields({ manifests: (value) => value, manifestConfigs, deleteOption, executer: executor });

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
  return spec as WorkSpec;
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
