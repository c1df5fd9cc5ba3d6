import { isMapping } from "../shape.ts";

/** RFC 7386. Neither argument is changed. */
export function applyMergePatch(target: unknown, patch: unknown): unknown {
  if (!isMapping(patch)) return patch;
  const members = new Map(isMapping(target) ? Object.entries(target) : []);
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) members.delete(key);
    else if (value !== undefined) members.set(key, applyMergePatch(members.get(key), value));
  }
  return Object.fromEntries(members);
}
