import type { CallOptions, KubeObject } from "@kubeloom/client";
import { requireField } from "@kubeloom/client/internal";
import { checkOptions } from "@kubeloom/indexer/internal";
import { outcomeOf, type ReconcileResult } from "../reconcile.ts";
import { guardedPatch, type Patchable } from "./guarded-patch.ts";

export function hasFinalizer(object: KubeObject, finalizer: string): boolean {
  // A list made without them would replace the real one, and so remove the finalizers of others.
  requireField(object, "metadata.finalizers");
  return object.metadata?.finalizers?.includes(finalizer) ?? false;
}

/** Returns the object as it is now. It lacks the finalizer only if its deletion has begun; undefined if it is gone. */
export function addFinalizer<T extends KubeObject>(
  resource: Patchable<T>,
  object: T,
  finalizer: string,
  { signal }: CallOptions = {},
): Promise<T | undefined> {
  return guardedPatch(
    resource,
    object,
    (current) =>
      hasFinalizer(current, finalizer) || current.metadata?.deletionTimestamp
        ? undefined
        : { metadata: { finalizers: [...(current.metadata?.finalizers ?? []), finalizer] } },
    { signal },
  );
}

/** Takes off this finalizer and no other. */
export async function removeFinalizer<T extends KubeObject>(
  resource: Patchable<T>,
  object: T,
  finalizer: string,
  { signal }: CallOptions = {},
): Promise<void> {
  await guardedPatch(
    resource,
    object,
    (current) =>
      hasFinalizer(current, finalizer)
        ? { metadata: { finalizers: current.metadata?.finalizers?.filter((each) => each !== finalizer) } }
        : undefined,
    { signal },
  );
}

export interface FinalizerSteps<T> extends CallOptions {
  /** Runs only once the finalizer is stored. */
  readonly apply: (object: T) => ReconcileResult | Promise<ReconcileResult>;
  /** Runs once deletion has begun. The finalizer stays if it throws, or asks for another run. */
  readonly cleanup: (object: T) => ReconcileResult | Promise<ReconcileResult>;
}

/** Runs one step or the other, such that nothing that `apply` did can miss its `cleanup`. */
export async function withFinalizer<T extends KubeObject>(
  resource: Patchable<T>,
  object: T,
  finalizer: string,
  steps: FinalizerSteps<T>,
): Promise<ReconcileResult> {
  checkOptions(steps, ["apply", "cleanup"]);
  if (typeof steps.apply !== "function" || typeof steps.cleanup !== "function")
    throw new TypeError("withFinalizer() needs both an `apply` and a `cleanup` function.");
  const current = await addFinalizer(resource, object, finalizer, steps);
  if (!current || !hasFinalizer(current, finalizer)) return;
  if (!current.metadata?.deletionTimestamp) return steps.apply(current);
  const result = await steps.cleanup(current);
  if (outcomeOf(result) !== "success") return result;
  steps.signal?.throwIfAborted();
  await removeFinalizer(resource, current, finalizer, steps);
}
