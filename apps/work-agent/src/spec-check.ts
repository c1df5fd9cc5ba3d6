import { whyUnsupported, type ConditionRule, type WorkSpec } from "@kubeloom/manifest-work";
import { missingFunction } from "./query/cel.ts";

const CONDITION_TYPE = /^(?=.{1,316}$)(?:[a-z\d](?:[-a-z\d.]*[a-z\d])?\/)?(?:[A-Za-z\d][-\w.]*)?[A-Za-z\d]$/;
/** The agent sets these itself, and hubs act on them. */
const RESERVED_CONDITIONS = new Set(["Applied", "Deleting", "Deleted"]);

function whyRuleIsUnsupported({
  condition,
  type,
  celExpressions,
  messageExpression,
}: ConditionRule): string | undefined {
  const isUsableName = CONDITION_TYPE.test(condition) && !RESERVED_CONDITIONS.has(condition);
  if (type !== "WellKnownConditions" && !isUsableName) return `a condition rule cannot be called "${condition}"`;
  for (const expression of [...(celExpressions ?? []), messageExpression ?? ""]) {
    const name = missingFunction(expression);
    if (name) return `the CEL function ${name}() in condition rule "${condition}" is not supported`;
  }
  return undefined;
}

/** The first reason to refuse a whole work: its spec is not understood, or has a rule that this agent cannot run. */
export function whyRefused(spec: WorkSpec): string | undefined {
  const unsupported = whyUnsupported(spec);
  if (unsupported) return unsupported;
  const rules = (spec.manifestConfigs ?? []).flatMap(({ conditionRules }) => conditionRules ?? []);
  return rules.map(whyRuleIsUnsupported).find((reason) => reason !== undefined);
}
