import { edit } from "@kubeloom/client";
import { isObject, type JsonObject } from "@kubeloom/client/internal";
import {
  assemble,
  assembleArray,
  EMPTY_ARRAY,
  EMPTY_OBJECT,
  hasSameMembers,
  MAX_RECURSION,
  own,
  shareWhole,
} from "./frozen.ts";

function walk(value: unknown, template: unknown, frozen: boolean, depth: number): unknown {
  if (value === template && value !== 0) return template;
  if (typeof value !== "object" || value === null) return value;
  if (frozen && (typeof template !== "object" || template === null)) return value;
  if (depth > MAX_RECURSION) return shareWhole(frozen ? value : edit(value), template);

  if (Array.isArray(value)) {
    const model = Array.isArray(template) ? (template as readonly unknown[]) : EMPTY_ARRAY;
    const items = (value as unknown[]).map((item, at) => walk(item ?? null, model[at], frozen, depth + 1));
    return assembleArray(model, items, 0, items.length);
  }
  if (value instanceof Date) return value.toJSON();
  const model = isObject(template) ? template : EMPTY_OBJECT;
  const pairs: unknown[] = [];
  let usable = frozen;
  for (const key of Object.keys(value)) {
    const member = (value as JsonObject)[key];
    if (member === undefined) continue;
    const shared = walk(member, own(model, key), frozen, depth + 1);
    usable &&= shared === member;
    pairs.push(key, shared);
  }
  if (usable) return hasSameMembers(value as JsonObject, model) ? model : value;
  return assemble(model, 0, pairs, 0, pairs.length);
}

/**
 * A deeply frozen copy of `value`, in which every part that equals the same part of `template` is that part. So the
 * result is the template itself exactly when the two are equal. The template must be deeply frozen.
 */
export function share<T>(value: T, template?: unknown): T {
  return walk(value, template, false, 0) as T;
}

/** Like `share`, for a value that is deeply frozen JSON already: what the template lacks is not copied. */
export function shareFrozen<T>(value: T, template: unknown): T {
  return walk(value, template, true, 0) as T;
}
