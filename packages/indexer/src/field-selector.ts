import { SelectorError } from "./selector-error.ts";
import { serverField } from "./server-fields.ts";

/** A selector as kubectl takes it (`status.phase=Running,spec.nodeName!=`), or the values that fields must equal. */
export type FieldSelector = string | Readonly<Record<string, string | number | boolean>>;

export interface FieldRequirement {
  readonly field: string;
  readonly path: readonly string[];
  readonly negated: boolean;
  readonly value: string;
}

function isScalar(value: unknown): value is string | number | boolean {
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean";
}

/** The selector as a query parameter. */
export function formatFieldSelector(selector: FieldSelector): string {
  if (typeof selector === "string") return selector;
  if (typeof selector !== "object" || Symbol.iterator in selector)
    throw new SelectorError("field", selector, "it must be text, or an object of values by field");
  const terms = Object.entries(selector).map(([field, value]) => {
    if (!isScalar(value)) throw new SelectorError("field", selector, `"${field}" needs a string, number or boolean`);
    checkField(field, selector);
    return `${field}=${String(value).replaceAll(/[\\,=]/g, "\\$&")}`;
  });
  return terms.join(",");
}

function checkField(field: string, selector: FieldSelector): void {
  if (!/^[\w$-]+(\.[\w$-]+)*$/.test(field))
    throw new SelectorError("field", selector, `"${field}" is not a field path such as spec.nodeName`);
}

/** In a value, a backslash escapes `\`, `,` and `=`. */
export function parseFieldSelector(selector: FieldSelector): FieldRequirement[] {
  const fail = (problem: string): never => {
    throw new SelectorError("field", selector, problem);
  };
  const terms = formatFieldSelector(selector).match(/(?:\\.?|[^\\,])+/gs) ?? [];
  return terms.map((term) => {
    const operator = /!=|==?/.exec(term) ?? fail(`"${term}" has no =, == or !=`);
    const field = term.slice(0, operator.index).trim();
    checkField(field, selector);
    const value = term
      .slice(operator.index + operator[0].length)
      .replace(
        /\\([\\,=])|[\\=]/g,
        (found, escaped?: string) => escaped ?? fail(`"${found}" needs a backslash before it`),
      );
    return { field, path: field.split("."), negated: operator[0] === "!=", value };
  });
}

function valueAt(object: unknown, path: readonly string[]): string {
  let value = object;
  for (const step of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, step)) return "";
    value = (value as Record<string, unknown>)[step];
  }
  return isScalar(value) ? String(value) : "";
}

/** Reads the text that a field is compared by. An absent field is "", unless the server gives it a value. */
export function fieldReader({ field, path }: FieldRequirement): (object: object) => string {
  const special = serverField(field);
  if (!special) return (object) => valueAt(object, path);
  return (object) => {
    const { apiVersion = special.apiVersion, kind = special.kind } = object as { apiVersion?: string; kind?: string };
    if (apiVersion !== special.apiVersion || kind !== special.kind) return valueAt(object, path);
    return special.paths.map((each) => valueAt(object, each)).find(Boolean) ?? special.whenAbsent;
  };
}
