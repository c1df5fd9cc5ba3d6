import type { CallOptions, KubeObject } from "@kubeloom/client";
import { isObject, isPartial } from "@kubeloom/client/internal";
import { share } from "@kubeloom/informer/internal";
import { guardedPatch, type Patchable } from "./guarded-patch.ts";

/** Some of a status's top-level fields. Undefined or null removes one. */
export type StatusUpdate<Status> = { readonly [Field in keyof Status]?: Status[Field] | null | undefined };

type UpdateOf<T extends { readonly status?: unknown }> = StatusUpdate<NoInfer<T>["status"] & {}> | undefined;

/** `after` shares with `before` all that is equal. */
function difference(before: unknown, after: unknown): unknown {
  if (!isObject(before) || !isObject(after)) return after;
  const removed = Object.keys(before).filter((key) => !Object.hasOwn(after, key));
  const entries = Object.entries(after).flatMap(([key, value]) => {
    const old = Object.hasOwn(before, key) ? before[key] : null;
    const part = value === old ? undefined : difference(old, value);
    return part === undefined ? [] : [[key, part] as const];
  });
  return entries.length + removed.length === 0
    ? undefined
    : Object.fromEntries([...entries, ...removed.map((key) => [key, null])]);
}

/** The JSON merge patch that turns `before` into `after`, or undefined if they are equal. */
export function mergePatch(before: unknown, after: unknown): unknown {
  const frozen = share(before);
  const shared = share(after, frozen);
  return shared === frozen ? undefined : difference(frozen, shared);
}

/**
 * Sets the top-level fields of the status that `statusFor` names, and leaves the others. It writes only the differences,
 * and nothing if there are none. If the object has changed meanwhile, `statusFor` is asked again with the new one.
 * Undefined if the object is gone.
 */
export async function patchStatus<T extends KubeObject & { readonly status?: unknown }>(
  resource: Patchable<T>,
  object: T,
  statusFor: (current: T) => UpdateOf<T> | Promise<UpdateOf<T>>,
  { signal }: CallOptions = {},
): Promise<T | undefined> {
  // A metadata-only object hides its status, and a list such as `conditions` made without it would replace the real one.
  const whole = isPartial(object) ? await resource.find(object, { signal }) : object;
  if (!whole || whole.metadata?.uid !== object.metadata?.uid) return undefined;
  return guardedPatch(
    resource,
    whole,
    async (current) => {
      // A copy, unless it is frozen already: `statusFor` may edit the status in place.
      const before = share(isObject(current.status) ? current.status : {});
      const status = mergePatch(before, { ...before, ...(await statusFor(current)) });
      return status === undefined ? undefined : { status };
    },
    { signal, subresource: "status" },
  );
}
