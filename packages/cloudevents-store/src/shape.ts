import { KubeError } from "@kubeloom/client";
import { isObject, type JsonObject } from "@kubeloom/client/internal";

/** Names the field, and never quotes its value, which may be a secret. */
export function invalid(path: string, problem: string): KubeError {
  return new KubeError("INVALID", `${path} ${problem}.`);
}

/**
 * Checks a value and returns it without its null fields. Types are always checked. When `strict`, so are unknown
 * fields, required ones and the choice of values: that is for what people write, while peers may be newer than we are.
 */
export type Shape<T = unknown> = (value: unknown, path: string, strict: boolean) => T;

function primitive<T>(accepts: (value: unknown) => boolean, problem: string): Shape<T> {
  return (value, path) => {
    if (!accepts(value)) throw invalid(path, problem);
    return value as T;
  };
}

export const text = primitive<string>((value) => typeof value === "string", "must be a string; put it in quotes");
export const flag = primitive<boolean>((value) => typeof value === "boolean", "must be true or false");
export const integer = primitive<number>(Number.isInteger, "must be a whole number");
export const mapping = primitive<JsonObject>(isObject, "must be a mapping");

export function matching(pattern: RegExp, what: string): Shape<string> {
  return (value, path, strict) => {
    const given = text(value, path, strict);
    if (strict && !pattern.test(given)) throw invalid(path, `must be ${what}`);
    return given;
  };
}

export function listOf<T>(item: Shape<T>): Shape<T[]> {
  return (value, path, strict) => {
    if (!Array.isArray(value)) throw invalid(path, "must be a list");
    return value.map((each, at) => item(each, `${path}[${at}]`, strict));
  };
}

export function mapOf<T>(item: Shape<T>, key: Shape<string> = text): Shape<Record<string, T>> {
  return (value, path, strict) => {
    for (const [name, each] of Object.entries(mapping(value, path, strict))) {
      key(name, `The key of ${path}[${JSON.stringify(name)}]`, strict);
      item(each, `${path}[${JSON.stringify(name)}]`, strict);
    }
    return value as Record<string, T>;
  };
}

type Fields<S extends Record<string, Shape>> = { [K in keyof S]?: ReturnType<S[K]> };

/** A mapping with known fields. Unless strict, others are passed on as they are. */
export function fields<S extends Record<string, Shape>>(
  known: S,
  required: readonly (keyof S & string)[] = [],
): Shape<Fields<S>> {
  return (value, path, strict) => {
    const prefix = path ? `${path}.` : "";
    const members: [string, unknown][] = [];
    for (const [name, member] of Object.entries(mapping(value, path || "The content", strict))) {
      const shape = Object.hasOwn(known, name) ? known[name] : undefined;
      if (!shape && strict)
        throw invalid(prefix + name, `is not a known field; these are: ${Object.keys(known).join(", ")}`);
      if (member !== null && member !== undefined)
        members.push([name, shape ? shape(member, prefix + name, strict) : member]);
    }
    const result = Object.fromEntries(members);
    const missing = required.find((name) => (result[name] ?? "") === "");
    if (strict && missing) throw invalid(prefix + missing, "is missing");
    return result as Fields<S>;
  };
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/i;

/** An RFC 3339 time, as milliseconds since 1970. */
export function parseTime(value: unknown, path: string): number {
  const ms = typeof value === "string" && RFC_3339.test(value) ? Date.parse(value) : NaN;
  if (Number.isNaN(ms)) throw invalid(path, "must be an RFC 3339 time");
  return ms;
}
