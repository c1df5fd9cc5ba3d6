import { KubeError, type ErrorCode } from "./errors.ts";

export type JsonObject = Readonly<Record<string, unknown>>;

export type Reviver = (key: string, value: unknown, context: { readonly source?: string }) => unknown;
/** The type library does not know of the third argument yet. */
type StandardReviver = Parameters<typeof JSON.parse>[1];

/** A string token, and the colon after it if it is a key. */
const STRING_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The objects in a parsed value that have a key with this text in it. A loop, since JSON may nest deeper than the stack. */
function objectsWithKeyPart(root: unknown, part: string): Set<Record<string, unknown>> {
  const found = new Set<Record<string, unknown>>();
  const pending = [root];
  while (pending.length > 0) {
    const next = pending.pop();
    if (Array.isArray(next)) {
      for (const item of next as unknown[]) if (typeof item === "object") pending.push(item);
    } else if (isObject(next)) {
      for (const key in next) {
        if (key.includes(part)) found.add(next);
        const member = next[key];
        if (typeof member === "object") pending.push(member);
      }
    }
  }
  return found;
}

/** Parses with a plain stand-in for each key that holds an escape, and then puts the real keys back. */
function parseWithStandIns(text: string, reviver: Reviver | undefined): unknown {
  const marker = crypto.randomUUID();
  const realKeys = new Map<string, string>();
  const plain = text.replace(STRING_TOKEN, (match, token: string, colon: string | undefined) => {
    if (!colon || !token.includes("\\")) return match;
    const standIn = `${marker}-${realKeys.size}`;
    realKeys.set(standIn, JSON.parse(token) as string);
    return `"${standIn}":`;
  });
  const value: unknown = JSON.parse(plain, reviver as StandardReviver);
  for (const object of objectsWithKeyPart(value, marker)) {
    const members = Object.entries(object);
    // All are taken out, to keep their order.
    for (const [key] of members) delete object[key];
    for (const [key, member] of members) {
      const property = { value: member, enumerable: true, writable: true, configurable: true };
      Object.defineProperty(object, realKeys.get(key) ?? key, property);
    }
  }
  return value;
}

/**
 * JSON.parse, less two faults. Its error quotes the input. And from Node 24 on, it can read a key that holds an escape
 * as another key that the process has seen (https://github.com/nodejs/node/issues/63785). That other key always holds
 * a backslash, so a result with no such key is right.
 */
export function parseJson<T>(text: string, what: string, code: ErrorCode = "BAD_RESPONSE", reviver?: Reviver): T {
  try {
    const value: unknown = JSON.parse(text, reviver as StandardReviver);
    const isContainer = typeof value === "object";
    const mayBeMisread = isContainer && text.includes("\\") && objectsWithKeyPart(value, "\\").size > 0;
    return (mayBeMisread ? parseWithStandIns(text, reviver) : value) as T;
  } catch {
    throw new KubeError(code, `${what} is not valid JSON.`);
  }
}
