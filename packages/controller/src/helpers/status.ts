import type { CallOptions, KubeObject } from "@kubeloom/client";
import { share } from "@kubeloom/informer";
import { guardedPatch, type Patchable } from "./guarded-patch.ts";

type Fields = Readonly<Record<string, unknown>>;

function hasFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** `after` shares with `before` all that is equal. */
function difference(before: unknown, after: unknown): unknown {
  if (!hasFields(before) || !hasFields(after)) return after;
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
 * Makes the object's status what `statusFor` returns. It writes only the differences, and nothing if there are none.
 * If the object has changed meanwhile, `statusFor` is asked again with the new one. Undefined if the object is gone.
 */
export function patchStatus<T extends KubeObject & { readonly status?: unknown }>(
  resource: Patchable<T>,
  object: T,
  statusFor: (current: T) => NoInfer<T>["status"],
  { signal }: CallOptions = {},
): Promise<T | undefined> {
  return guardedPatch(
    resource,
    object,
    (current) => {
      const status = mergePatch(current.status ?? {}, statusFor(current) ?? {});
      return status === undefined ? undefined : { status };
    },
    { signal, subresource: "status" },
  );
}
