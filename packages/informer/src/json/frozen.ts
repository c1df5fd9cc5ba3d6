import { isObject, type JsonObject } from "@kubeloom/client/internal";

export const EMPTY_OBJECT: JsonObject = Object.freeze({});
export const EMPTY_ARRAY: readonly unknown[] = Object.freeze([]);

/** Walks that recurse hand over to loops at this depth, well before the stack runs out. */
export const MAX_RECURSION = 200;

export function own(object: JsonObject, key: string): unknown {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

type Maker = new () => Record<string, unknown>;

/**
 * V8 gives `{}` room for four properties and grows it by a second allocation, but fits the instances of a function to
 * what they hold. So there is one function for each size. Their instances are plain: the prototype is Object's.
 */
const MAKERS = Array.from({ length: 24 }, () => {
  const maker = function (): void {};
  maker.prototype = Object.prototype;
  return maker as unknown as Maker;
});

function define(object: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/**
 * A frozen object of the first `kept` members of `template`, then the (key, value) pairs in `pairs[from..to)`. If that
 * equals the template, it is the template. Values are compared by identity, so they must be shared already.
 */
export function assemble(
  template: JsonObject,
  kept: number,
  pairs: readonly unknown[],
  from: number,
  to: number,
): JsonObject {
  const size = kept + (to - from) / 2;
  if (size === 0) return EMPTY_OBJECT;
  const object = size < MAKERS.length ? new MAKERS[size]!() : {};
  if (kept > 0) {
    for (const key in template) {
      define(object, key, template[key]);
      if (--kept === 0) break;
    }
  }
  for (let at = from; at < to; at += 2) define(object, pairs[at] as string, pairs[at + 1]);
  return mayEqual(template, pairs, from, to) && hasSameMembers(object, template) ? template : Object.freeze(object);
}

/** A quick test: the last pair, which no duplicate key overrides, mostly shows a difference. */
function mayEqual(template: JsonObject, pairs: readonly unknown[], from: number, to: number): boolean {
  return from === to || Object.is(pairs[to - 1], own(template, pairs[to - 2] as string));
}

export function hasSameMembers(object: JsonObject, template: JsonObject): boolean {
  let members = 0;
  for (const key in object) {
    if (!Object.is(object[key], template[key]) || !Object.hasOwn(template, key)) return false;
    members++;
  }
  return members === Object.keys(template).length;
}

/** A frozen array of `items[from..to)`, or the template if that is equal. */
export function assembleArray(
  template: readonly unknown[],
  items: readonly unknown[],
  from: number,
  to: number,
): readonly unknown[] {
  if (from === to) return EMPTY_ARRAY;
  let same = template.length === to - from;
  for (let at = from; same && at < to; at++) same = Object.is(items[at], template[at - from]);
  return same ? template : Object.freeze(items.slice(from, to));
}

/** For what lies past MAX_RECURSION: the template if it equals `value`, else `value`, frozen in place. */
export function shareWhole(value: unknown, template: unknown): unknown {
  let equal = true;
  const pending = [[value, template]];
  for (let pair = pending.pop(); pair; pair = pending.pop()) {
    const [ours, theirs] = pair as [JsonObject, JsonObject];
    if (typeof ours !== "object" || ours === null) {
      equal &&= Object.is(ours, theirs);
      continue;
    }
    const keys = Object.keys(Object.freeze(ours));
    equal &&=
      (Array.isArray(ours) ? Array.isArray(theirs) : isObject(theirs)) && Object.keys(theirs).length === keys.length;
    for (const key of keys) pending.push([ours[key], equal ? own(theirs, key) : undefined]);
  }
  return equal ? template : value;
}
