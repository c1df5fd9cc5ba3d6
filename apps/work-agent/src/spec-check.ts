import { WORK_SPEC_SCHEMA, type Schema, type WorkSpec } from "@kubeloom/cloudevents-store";
import { fieldOf, isFields } from "./json.ts";
import { missingFunction } from "./query/cel.ts";

const CONDITION_TYPE = /^(?=.{1,316}$)(?:[a-z\d](?:[-a-z\d.]*[a-z\d])?\/)?(?:[A-Za-z\d][-\w.]*)?[A-Za-z\d]$/;
/** The agent sets these itself, and hubs act on them. */
const RESERVED_CONDITIONS = new Set(["Applied", "Deleting", "Deleted"]);

function typeOf(value: unknown): string {
  return Array.isArray(value) ? "array" : Number.isInteger(value) ? "integer" : value === null ? "null" : typeof value;
}

function* mismatches(value: unknown, schema: Schema, path: string): Generator<string, void, void> {
  if (typeOf(value) !== schema.type) return yield `${path} must be of type ${schema.type}`;
  // Go writes an empty string for a value that was left out.
  if (typeof value === "string" && value !== "") {
    if (schema.enum && !schema.enum.includes(value)) yield `${path} "${value}" is not supported`;
    if (schema.pattern && !new RegExp(schema.pattern).test(value)) yield `${path} must match ${schema.pattern}`;
  }
  if (Array.isArray(value) && schema.items)
    for (const [at, item] of value.entries()) yield* mismatches(item, schema.items, `${path}[${at}]`);
  if (!isFields(value) || !schema.properties) return;
  for (const key of schema.required ?? []) if ((value[key] ?? null) === null) yield `${path}.${key} is required`;
  for (const [key, member] of Object.entries(value)) {
    const known = fieldOf(schema.properties, key) as Schema | undefined;
    if (member === null || member === undefined) continue;
    if (known) yield* mismatches(member, known, `${path}.${key}`);
    else yield `${path}.${key} is not supported`;
  }
}

function* problems(spec: WorkSpec): Generator<string, void, void> {
  yield* mismatches(spec, WORK_SPEC_SCHEMA, "spec");
  for (const { conditionRules } of spec.manifestConfigs ?? []) {
    for (const { condition, type, celExpressions, messageExpression } of conditionRules ?? []) {
      if (type !== "WellKnownConditions" && (!CONDITION_TYPE.test(condition) || RESERVED_CONDITIONS.has(condition)))
        yield `a condition rule cannot be called "${condition}"`;
      for (const expression of [...(celExpressions ?? []), messageExpression ?? ""]) {
        const name = missingFunction(expression);
        if (name) yield `the CEL function ${name}() in condition rule "${condition}" is not supported`;
      }
    }
  }
}

/** The first reason to refuse a whole work. A field that we do not know could change what the rest of it means. */
export function refusalOf(spec: WorkSpec): string | undefined {
  const [first] = problems(spec);
  return first;
}
