import { isObject, type JsonObject } from "@kubeloom/client/internal";
import type { Schema } from "@kubeloom/schema";

export type ValueType = NonNullable<Schema["type"]>;

/** One way in which a value departs from its schema. */
export type Fault = {
  readonly path: string;
  /** The fault lies only in a null or an empty string, which is what Go writes for a field that was left out. */
  readonly leftOut: boolean;
} & (
  | { readonly rule: "type"; readonly expected: ValueType }
  | { readonly rule: "enum"; readonly choices: readonly string[]; readonly value: string }
  | { readonly rule: "pattern"; readonly pattern: string }
  | { readonly rule: "unknown"; readonly known: readonly string[] }
  | { readonly rule: "required" }
);

const HAS_TYPE: Readonly<Record<ValueType, (value: unknown) => boolean>> = {
  object: isObject,
  array: Array.isArray,
  string: (value) => typeof value === "string",
  integer: Number.isInteger,
  number: Number.isFinite,
  boolean: (value) => typeof value === "boolean",
};

function isAbsent(value: unknown): boolean {
  return value === null || value === undefined;
}

function schemaOfField({ properties = {} }: Schema, name: string): Schema | undefined {
  return Object.hasOwn(properties, name) ? properties[name] : undefined;
}

function* faultsOfString(value: string, { enum: choices, pattern }: Schema, path: string): Generator<Fault> {
  const leftOut = value === "";
  if (choices && !choices.includes(value)) yield { rule: "enum", path, leftOut, choices, value };
  if (pattern && !new RegExp(pattern).test(value)) yield { rule: "pattern", path, leftOut, pattern };
}

function* faultsOfFields(object: JsonObject, schema: Schema, path: string): Generator<Fault> {
  for (const [name, value] of Object.entries(object)) {
    const field = schemaOfField(schema, name);
    if (!field) {
      const known = Object.keys(schema.properties ?? {});
      yield { rule: "unknown", path: `${path}.${name}`, leftOut: isAbsent(value), known };
    } else if (!isAbsent(value)) {
      yield* faultsOf(value, field, `${path}.${name}`);
    }
  }
  for (const name of schema.required ?? []) {
    const leftOut = object[name] === "";
    if (leftOut || isAbsent(object[name])) yield { rule: "required", path: `${path}.${name}`, leftOut };
  }
}

/** Every fault of a value. The caller decides which of them matter. */
export function* faultsOf(value: unknown, schema: Schema, path: string): Generator<Fault> {
  if (schema.type && !HAS_TYPE[schema.type](value)) {
    yield { rule: "type", path, leftOut: false, expected: schema.type };
  } else if (typeof value === "string") {
    yield* faultsOfString(value, schema, path);
  } else if (Array.isArray(value) && schema.items) {
    for (const [at, item] of value.entries()) yield* faultsOf(item, schema.items, `${path}[${at}]`);
  } else if (isObject(value) && schema.properties) {
    yield* faultsOfFields(value, schema, path);
  }
}

/** A copy without null fields, as deep as the schema describes it. So a manifest keeps its own. */
export function withoutNulls(value: unknown, schema: Schema | undefined): unknown {
  if (Array.isArray(value) && schema?.items) return value.map((item) => withoutNulls(item, schema.items));
  if (!isObject(value) || !schema?.properties) return value;
  const present = Object.entries(value).filter(([, member]) => !isAbsent(member));
  return Object.fromEntries(present.map(([name, member]) => [name, withoutNulls(member, schemaOfField(schema, name))]));
}
