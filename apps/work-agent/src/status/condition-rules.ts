import type { Unstructured } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import type { ConditionUpdate } from "@kubeloom/controller";
import type { ConditionRule, ResourceMeta } from "@kubeloom/manifest-work";
import { goType } from "../json.ts";
import { celValue, evaluate } from "../query/cel.ts";
import { describeKind } from "./feedback.ts";

/** When a well-known kind is `Complete`. */
const COMPLETE: Readonly<Record<string, Pick<ConditionRule, "celExpressions" | "messageExpression">>> = {
  "batch/v1, Kind=Job": {
    celExpressions: [
      "hasConditions(object.status)",
      "object.status.conditions.exists(c, c.status == 'True' && c.type in ['Complete', 'Failed'])",
    ],
    messageExpression: "'Job is ' + (result ? '' : 'not ') + 'finished'",
  },
  "/v1, Kind=Pod": {
    celExpressions: ["object.status.phase == 'Succeeded' || object.status.phase == 'Failed'"],
    messageExpression: "'Pod is in phase ' + object.status.phase",
  },
};

export const isFromRule = ({ reason }: { readonly reason: string }): boolean => reason.startsWith("ConditionRule");

const typeName = (value: unknown): string => (typeof value === "bigint" ? "int64" : goType(value));

function messageFor(rule: ConditionRule, object: unknown, result: boolean): string {
  try {
    const text = rule.messageExpression ? evaluate(rule.messageExpression, { object, result }) : "";
    if (typeof text !== "string") return `expected message expression to have a string result, got ${typeName(text)}`;
    return text || rule.message || `Manifest is ${result ? "" : "not "}${rule.condition}`;
  } catch (error) {
    return messageOf(error);
  }
}

function conditionOf(rule: ConditionRule, object: unknown): ConditionUpdate {
  const type = rule.condition;
  const holds = (expression: string): boolean => {
    const result = evaluate(expression, { object });
    if (typeof result === "boolean") return result;
    throw new Error(`expected bool result, got ${typeName(result)}`);
  };
  try {
    const status = (rule.celExpressions ?? []).every(holds);
    return { type, status, reason: "ConditionRuleEvaluated", message: messageFor(rule, object, status) };
  } catch (error) {
    return { type, status: false, reason: "ConditionRuleExpressionError", message: messageOf(error) };
  }
}

/** One condition for each rule, except for well-known rules that say nothing about this kind. */
export function ruleConditions(
  object: Unstructured,
  meta: ResourceMeta,
  rules: readonly ConditionRule[],
): ConditionUpdate[] {
  const value = celValue(object);
  return rules.flatMap((rule) => {
    if (rule.type === "CEL") return conditionOf(rule, value);
    if (rule.type !== "WellKnownConditions" || rule.condition !== "Complete") return [];
    const known = COMPLETE[describeKind(meta)];
    if (!known) return [];
    return conditionOf(
      { ...rule, ...known, messageExpression: rule.messageExpression || known.messageExpression },
      value,
    );
  });
}
