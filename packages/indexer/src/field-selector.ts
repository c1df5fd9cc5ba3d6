import { SelectorError } from "./selector-error.ts";

export interface FieldRequirement {
  readonly field: string;
  readonly path: readonly string[];
  readonly negated: boolean;
  readonly value: string;
}

/** Parses `status.phase=Running,spec.nodeName!=`. In a value, a backslash escapes `\`, `,` and `=`. */
export function parseFieldSelector(selector: string): FieldRequirement[] {
  const fail = (problem: string): never => {
    throw new SelectorError("field", selector, problem);
  };
  return (selector.match(/(?:\\.?|[^\\,])+/gs) ?? []).map((term) => {
    const operator = /!=|==?/.exec(term) ?? fail(`"${term}" has no =, == or !=`);
    const field = term.slice(0, operator.index).trim();
    if (!/^[\w$-]+(\.[\w$-]+)*$/.test(field)) fail(`"${field}" is not a field path such as spec.nodeName`);
    const value = term
      .slice(operator.index + operator[0].length)
      .replace(
        /\\([\\,=])|[\\=]/g,
        (found, escaped?: string) => escaped ?? fail(`"${found}" needs a backslash before it`),
      );
    return { field, path: field.split("."), negated: operator[0] === "!=", value };
  });
}

/** The text that a field is compared by. An absent field counts as "", as on the server. */
export function fieldValue(object: unknown, path: readonly string[]): string {
  let value = object;
  for (const step of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, step)) return "";
    value = (value as Record<string, unknown>)[step];
  }
  if (typeof value === "string") return value;
  return typeof value === "number" || typeof value === "boolean" ? String(value) : "";
}

/** The field values that satisfy `=`. The wire leaves out a false or 0, which the server still selects by. */
export function acceptedValues({ value, path }: FieldRequirement): readonly string[] {
  return (value === "false" || value === "0") && path[0] !== "metadata" ? [value, ""] : [value];
}
