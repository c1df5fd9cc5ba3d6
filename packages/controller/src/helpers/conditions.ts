import { requireField } from "@kubeloom/client/internal";

export interface Condition {
  readonly type: string;
  /** "True", "False" or "Unknown". */
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration?: number;
  readonly lastTransitionTime: string;
}

export interface ConditionUpdate {
  readonly type: string;
  readonly status: boolean | "True" | "False" | "Unknown";
  readonly reason: string;
  readonly message?: string | undefined;
  readonly observedGeneration?: number | undefined;
}

/** A time as Kubernetes writes it, in whole seconds. */
export function timestamp(date = new Date()): string {
  return date.toISOString().replace(/\.\d+/, "");
}

function statusText(status: Condition["status"] | boolean): Condition["status"] {
  if (typeof status !== "boolean") return status;
  return status ? "True" : "False";
}

export function findCondition<C extends { readonly type: string }>(
  conditions: readonly C[] | null | undefined,
  type: string,
): C | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/**
 * The conditions with one set. Its transition time moves only when its status does. Given the object that it is
 * about, it records that object's generation.
 */
export function setCondition(
  conditions: readonly Condition[] | null | undefined,
  update: ConditionUpdate,
  about?: { readonly metadata?: { readonly generation?: number } },
): readonly Condition[] {
  if (about && update.observedGeneration === undefined) requireField(about, "metadata.generation");
  const { type, reason, message = "", observedGeneration = about?.metadata?.generation } = update;
  const status = statusText(update.status);
  const old = findCondition(conditions, type);
  const lastTransitionTime = old?.status === status ? old.lastTransitionTime : timestamp();
  const next = {
    type,
    status,
    reason,
    message,
    lastTransitionTime,
    ...(observedGeneration !== undefined && { observedGeneration }),
  };
  return old ? conditions!.map((each) => (each === old ? next : each)) : [...(conditions ?? []), next];
}
