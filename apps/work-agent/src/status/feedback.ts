import type { Unstructured } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import type { ConditionUpdate } from "@kubeloom/controller";
import type { FeedbackPath, FeedbackRule, FeedbackValue, FieldValue, ResourceMeta } from "@kubeloom/manifest-work";
import { goJson, goType } from "../json.ts";
import { jsonPath } from "../query/jsonpath.ts";

export const FEEDBACK_SYNCED = "StatusFeedbackSynced";

export interface FeedbackOptions {
  /** Whether objects, lists, fractions and several matches are reported as JSON text. */
  readonly rawJson: boolean;
  readonly maxRawBytes: number;
}

const conditionStatus = (type: string): string => `conditions[?(@.type=="${type}")].status`;

/** Paths under `.status`, by the name of their value. */
const WELL_KNOWN: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  "apps/v1, Kind=Deployment": {
    ReadyReplicas: "readyReplicas",
    Replicas: "replicas",
    AvailableReplicas: "availableReplicas",
  },
  "apps/v1, Kind=DaemonSet": {
    NumberReady: "numberReady",
    DesiredNumberScheduled: "desiredNumberScheduled",
    NumberAvailable: "numberAvailable",
  },
  "batch/v1, Kind=Job": { JobComplete: conditionStatus("Complete"), JobSucceeded: "succeeded" },
  "/v1, Kind=Pod": { PodReady: conditionStatus("Ready"), PodPhase: "phase" },
};

export const describeKind = ({ group, version, kind }: ResourceMeta): string => `${group}/${version}, Kind=${kind}`;

function pathsOf(rule: FeedbackRule, meta: ResourceMeta): readonly FeedbackPath[] {
  if (rule.type !== "WellKnownStatus") return rule.jsonPaths ?? [];
  const known = WELL_KNOWN[describeKind(meta)];
  if (!known) throw new Error(`cannot find the wellknown statuses for resource with gvk ${describeKind(meta)}`);
  return Object.entries(known).map(([name, path]) => ({ name, path: `.status.${path}` }));
}

function orFail<T>(what: string, run: () => T): T {
  try {
    return run();
  } catch (error) {
    throw new Error(`failed to ${what} with error: ${messageOf(error)}`);
  }
}

function read(object: Unstructured, { name, path }: FeedbackPath, options: FeedbackOptions): FieldValue | undefined {
  const find = orFail(`parse json path ${path} of ${name}`, () => jsonPath(path));
  const matches = orFail(`find value for ${name}`, () => find(object));
  const value = options.rawJson && matches.length > 1 ? matches : matches[0];
  if (value === undefined || value === null) return undefined;
  if (typeof value === "string") return { type: "String", string: value };
  if (typeof value === "boolean") return { type: "Boolean", boolean: value };
  if (Number.isSafeInteger(value)) return { type: "Integer", integer: value as number };
  if (Number.isInteger(value)) throw new Error(`the value for ${name} is an integer too large to report exactly`);
  if (!options.rawJson) throw new Error(`the type ${goType(value)} of the value for ${name} is not found`);
  const jsonRaw = goJson(value);
  if (Buffer.byteLength(jsonRaw) <= options.maxRawBytes) return { type: "JsonRaw", jsonRaw };
  throw new Error(
    `the length of returned json raw string for name ${name} is larger than the maximum length ${options.maxRawBytes}`,
  );
}

/** The values that the rules pick, and the condition that tells of any that failed. */
export function feedbackOf(
  object: Unstructured,
  meta: ResourceMeta,
  rules: readonly FeedbackRule[] | undefined,
  options: FeedbackOptions,
): { values: FeedbackValue[]; condition: ConditionUpdate } {
  const found = new Map<string, FieldValue>();
  const errors = new Set<string>();
  /** One failure does not stop the other rules and paths. */
  const attempt = (step: () => void): void => {
    try {
      step();
    } catch (error) {
      errors.add(messageOf(error));
    }
  };
  const add = (path: FeedbackPath): void => {
    if (path.version && path.version !== meta.version)
      throw new Error(`version set in the path ${path.name} is not matched for the related resource`);
    const value = read(object, path, options);
    // The hub would refuse the whole status.
    if (value && found.has(path.name)) throw new Error(`more than one value is called ${path.name}`);
    if (value) found.set(path.name, value);
  };
  for (const rule of rules ?? []) {
    attempt(() => {
      for (const path of pathsOf(rule, meta)) attempt(() => add(path));
    });
  }

  const values = [...found].map(([name, fieldValue]) => ({ name, fieldValue }));
  if (errors.size === 0)
    return {
      values,
      condition: { type: FEEDBACK_SYNCED, status: true, reason: rules ? FEEDBACK_SYNCED : "NoStatusFeedbackSynced" },
    };
  const all = [...errors].join(", ");
  const message = `Sync status feedback failed with error ${errors.size > 1 ? `[${all}]` : all}`;
  return { values, condition: { type: FEEDBACK_SYNCED, status: false, reason: "StatusFeedbackSyncFailed", message } };
}
