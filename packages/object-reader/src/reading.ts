import { ApiError, type KubeObject, type Unstructured } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";

export interface AvailableCondition {
  readonly type: "Available";
  readonly status: "True" | "False" | "Unknown";
  readonly reason: "ResourceAvailable" | "ResourceNotAvailable" | "IncompleteResourceMeta" | "FetchingResourceFailed";
  readonly message: string;
}

/** The outcome of a read. */
export interface Reading<T extends KubeObject = Unstructured> {
  /** There exactly when the condition is True. */
  readonly object?: T | undefined;
  readonly condition: AvailableCondition;
  /** There exactly when the condition is Unknown. */
  readonly error?: Error | undefined;
}

const condition = (
  status: AvailableCondition["status"],
  reason: AvailableCondition["reason"],
  message: string,
): AvailableCondition => Object.freeze({ type: "Available", status, reason, message });

const AVAILABLE = condition("True", "ResourceAvailable", "Resource is available");
const NOT_AVAILABLE = condition("False", "ResourceNotAvailable", "Resource is not available");
const INCOMPLETE = condition("Unknown", "IncompleteResourceMeta", "Resource meta is incomplete");

/** The server's own words for a refusal, as conditions quote them; else the error's message. */
export function serverMessage(error: unknown): string {
  return (error instanceof ApiError && error.status.message) || messageOf(error);
}

/** The reading of an object that is at hand, such as the answer to a write, or that is known to be absent. */
export function readingOf<T extends KubeObject>(object: T | undefined): Reading<T> {
  return object ? { object, condition: AVAILABLE } : { condition: NOT_AVAILABLE };
}

export function incompleteReading(): Reading<never> {
  return { condition: INCOMPLETE, error: new TypeError("An address needs a version, a resource and a name.") };
}

export function failedReading(error: Error): Reading<never> {
  const message = `Failed to fetch resource: ${serverMessage(error)}`;
  return { condition: condition("Unknown", "FetchingResourceFailed", message), error };
}
