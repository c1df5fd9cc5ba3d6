import type { KubeObject, ObjectMeta } from "@kubeloom/client";

/** What a store can hold. The source owns `spec`, and the agent owns `status`. */
export interface Resource extends KubeObject {
  readonly spec?: unknown;
  readonly status?: unknown;
}

export function withMetadata<T extends Resource>(object: T, changes: ObjectMeta): T {
  return { ...object, metadata: { ...object.metadata, ...changes } };
}

export function generationOf(object: Resource): number {
  return object.metadata?.generation ?? 0;
}

export function isDeleting(object: Resource): boolean {
  return Boolean(object.metadata?.deletionTimestamp);
}

/** A time as Kubernetes writes it: UTC, in whole seconds. */
export function wholeSeconds(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, "");
}
