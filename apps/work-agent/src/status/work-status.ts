import { isDeepStrictEqual } from "node:util";
import { findCondition, setCondition, type Condition, type ConditionUpdate } from "@kubeloom/controller";
import type { ManifestStatus, ManifestWork, ResourceMeta, WorkStatus } from "@kubeloom/manifest-work";
import type { Reading } from "@kubeloom/object-reader";
import { serverMessage } from "@kubeloom/object-reader/internal";
import type { Outcome } from "../apply/apply-work.ts";
import { IgnoreFieldError } from "../apply/ignore-fields.ts";
import type { Config } from "../manifest-config.ts";
import { isFromRule, ruleConditions } from "./condition-rules.ts";
import { FEEDBACK_SYNCED, feedbackOf, type FeedbackOptions } from "./feedback.ts";

/** The hub refuses a status with a longer one. */
const MAX_MESSAGE = 32_768;

/** The last apply of a work: an outcome for each manifest, or why none was tried. */
export interface Pass {
  readonly generation: number | undefined;
  readonly outcomes?: readonly Outcome[] | undefined;
  readonly refusal?: string | undefined;
}

/** Sets the conditions. Of two with one type, the later counts. */
function withAll(conditions: readonly Condition[], updates: readonly ConditionUpdate[]): readonly Condition[] {
  const lastOfEachType = new Map(updates.map((update) => [update.type, update]));
  let result = conditions;
  for (const update of lastOfEachType.values())
    result = setCondition(result, { ...update, message: update.message?.slice(0, MAX_MESSAGE).toWellFormed() });
  return result;
}

const withoutType = (conditions: readonly Condition[], type: string): readonly Condition[] =>
  conditions.filter((each) => each.type !== type);

/** Go leaves a generation of 0 out. */
export const generationOf = (work: ManifestWork): number | undefined => work.metadata?.generation || undefined;

function appliedCondition({ error }: Outcome): ConditionUpdate {
  const type = "Applied";
  if (error === undefined)
    return { type, status: true, reason: "AppliedManifestComplete", message: "Apply manifest complete" };
  const why = serverMessage(error);
  if (error instanceof IgnoreFieldError) {
    const message = `Failed to process ignoreFields: ${why}`;
    return { type, status: false, reason: "AppliedManifestSSAIgnoreFieldError", message };
  }
  return { type, status: false, reason: "AppliedManifestFailed", message: `Failed to apply manifest: ${why}` };
}

/** An entry for each manifest of the last apply, with what was known of its object, even at another ordinal. */
export function entriesAfter(work: ManifestWork, pass: Pass | undefined): readonly ManifestStatus[] {
  const previous = work.status?.resourceStatus?.manifests ?? [];
  if (!pass?.outcomes) return previous;
  const idOf = ({ group, version, kind, resource, namespace, name }: ResourceMeta): string =>
    [group, version, kind, resource, namespace, name].join("/");
  const before = Map.groupBy(previous, ({ resourceMeta }) => idOf(resourceMeta));
  return pass.outcomes.map((outcome) => {
    const old = before.get(idOf(outcome.meta))?.shift();
    let conditions = old?.conditions ?? [];
    if (findCondition(conditions, "Applied")?.observedGeneration !== pass.generation)
      conditions = withoutType(conditions, "Applied");
    return {
      resourceMeta: outcome.meta,
      statusFeedback: old?.statusFeedback ?? {},
      conditions: withAll(conditions, [{ ...appliedCondition(outcome), observedGeneration: pass.generation }]),
    };
  });
}

/** The entry with what a read of its object shows. */
export function observed(
  entry: ManifestStatus,
  { object, condition: available }: Reading,
  config: Config,
  generation: number | undefined,
  options: FeedbackOptions,
): ManifestStatus {
  const { resourceMeta } = entry;
  if (!object) {
    // A failed read changes nothing that was known. Conditions from rules outlive the object: a Job stays Complete.
    if (available.reason === "FetchingResourceFailed")
      return { ...entry, conditions: withAll(entry.conditions, [available]) };
    return {
      resourceMeta,
      statusFeedback: {},
      conditions: withAll(withoutType(entry.conditions, FEEDBACK_SYNCED), [available]),
    };
  }
  const { values, condition: synced } = feedbackOf(object, resourceMeta, config.feedbackRules, options);
  const unchanged = isDeepStrictEqual(values, entry.statusFeedback?.values ?? []);
  const fromRules = config.conditionRules ? ruleConditions(object, resourceMeta, config.conditionRules) : [];
  const kept = (unchanged ? entry.conditions : withoutType(entry.conditions, FEEDBACK_SYNCED)).filter(
    (each) => !isFromRule(each) || fromRules.some(({ type }) => type === each.type),
  );
  const updates = [available, synced, ...fromRules.map((each) => ({ ...each, observedGeneration: generation }))];
  return { resourceMeta, statusFeedback: values.length > 0 ? { values } : {}, conditions: withAll(kept, updates) };
}

function workApplied({ outcomes, refusal }: Pass): ConditionUpdate {
  const type = "Applied";
  if (outcomes?.every(({ error }) => error === undefined))
    return { type, status: true, reason: "AppliedManifestWorkComplete", message: "Apply manifest work complete" };
  const message = `Failed to apply manifest work${refusal ? `: ${refusal}` : ""}`;
  return { type, status: false, reason: "AppliedManifestWorkFailed", message };
}

function workAvailable(conditions: readonly Condition[], total: number): ConditionUpdate {
  const type = "Available";
  const count = (status: string): number => conditions.filter((each) => each.status === status).length;
  if (count("False") > 0)
    return {
      type,
      status: false,
      reason: "ResourcesNotAvailable",
      message: `${count("False")} of ${total} resources are not available`,
    };
  if (count("Unknown") === 0 && count("True") > 0)
    return { type, status: true, reason: "ResourcesAvailable", message: "All resources are available" };
  const message =
    count("Unknown") > 0
      ? `${count("Unknown")} of ${total} resources have unknown status`
      : "cannot get any available resource ";
  return { type, status: "Unknown", reason: "ResourcesStatusUnknown", message };
}

/** One condition for the work, with the worst status among those of its manifests. */
function aggregated(type: string, conditions: readonly Condition[]): ConditionUpdate {
  const order =
    type === "Progressing" ? (["True", "Unknown", "False"] as const) : (["False", "Unknown", "True"] as const);
  const status = order.find((each) => conditions.some((condition) => condition.status === each)) ?? "Unknown";
  const soleMessage = conditions.length === 1 ? conditions[0]!.message : undefined;
  const message = soleMessage || `Aggregated from ${conditions.length} manifest conditions`;
  return { type, status, reason: "ConditionRulesAggregated", message };
}

/** The work's whole status, given that of its manifests. Conditions that others have set stay. */
export function workStatus(
  work: ManifestWork,
  pass: Pass | undefined,
  manifests: readonly ManifestStatus[],
): WorkStatus {
  const generation = generationOf(work);
  const previous = work.status?.conditions ?? [];
  const updates: ConditionUpdate[] = [];
  if (pass || findCondition(previous, "Applied")) {
    const byType = Map.groupBy(
      manifests.flatMap(({ conditions }) => conditions.filter((each) => each.type === "Available" || isFromRule(each))),
      ({ type }) => type,
    );
    updates.push(workAvailable(byType.get("Available") ?? [], manifests.length));
    byType.delete("Available");
    for (const type of [...byType.keys()].sort()) updates.push(aggregated(type, byType.get(type)!));
  }
  if (work.metadata?.deletionTimestamp)
    updates.push({ type: "Deleting", status: true, reason: "WorkDeleting", message: "ManifestWork is being deleted" });
  const kept = previous.filter((each) => !isFromRule(each) || updates.some(({ type }) => type === each.type));
  const conditions = withAll(kept, [
    ...(pass ? [{ ...workApplied(pass), observedGeneration: pass.generation }] : []),
    ...updates.map((each) => ({ ...each, observedGeneration: generation })),
  ]);
  return { ...work.status, conditions, resourceStatus: manifests.length > 0 ? { manifests } : {} };
}
