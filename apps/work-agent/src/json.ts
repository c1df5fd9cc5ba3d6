import { isObject, type JsonObject } from "@kubeloom/client/internal";

/** Removes a field, if the value is an object. It must be the caller's own copy. */
export function deleteField(value: unknown, key: string): void {
  if (isObject(value)) Reflect.deleteProperty(value, key);
}

/** An object's own field, never an inherited one. */
export function fieldOf(value: unknown, key: string): unknown {
  return isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
}

export function without<T extends object>(object: T, ...keys: readonly string[]): Partial<T> {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key))) as Partial<T>;
}

/** In the order in which Go prints a map: by the keys' bytes. */
export function sortedEntries(fields: JsonObject): [string, unknown][] {
  return Object.entries(fields).sort(([a], [b]) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
}

/** JSON as Go's `%v` prints it. */
export function goPrint(value: unknown): string {
  if (value === null) return "<nil>";
  if (Array.isArray(value)) return `[${value.map(goPrint).join(" ")}]`;
  if (isObject(value)) {
    const members = sortedEntries(value).map(([key, each]) => `${key}:${goPrint(each)}`);
    return `map[${members.join(" ")}]`;
  }
  // Go turns to an exponent sooner than JavaScript does, and gives it two digits.
  if (typeof value === "number" && value !== 0 && Math.abs(value) < 1e-4)
    return value.toExponential().replace(/e-(\d)$/, "e-0$1");
  return String(value as string | number | boolean);
}

/** The name of the type that Go decodes a JSON value to. Upstream's messages quote it. */
export function goType(value: unknown): string {
  if (Array.isArray(value)) return "[]interface {}";
  if (isObject(value)) return "map[string]interface {}";
  if (typeof value === "number") return Number.isInteger(value) ? "int64" : "float64";
  if (typeof value === "boolean") return "bool";
  return typeof value === "string" ? "string" : "<nil>";
}

/** JSON text as Go writes it: keys in order, and safe to embed in HTML. */
export function goJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(goJson).join(",")}]`;
  if (isObject(value)) {
    const members = sortedEntries(value).map(([key, each]) => `${goJson(key)}:${goJson(each)}`);
    return `{${members.join(",")}}`;
  }
  return JSON.stringify(value).replaceAll(
    /[<>&\u2028\u2029]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
