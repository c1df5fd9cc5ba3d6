import type { FieldSelector, LabelSelector } from "@kubeloom/indexer";
import type { KubeObject } from "./wire.ts";

/** One object: its key (`namespace/name`, or the name alone if cluster-scoped), its parts, or the object itself. */
export type ObjectRef = string | { readonly namespace?: string | undefined; readonly name: string } | KubeObject;

export interface CallOptions {
  readonly signal?: AbortSignal | undefined;
}

export interface GetOptions extends CallOptions {
  /** Such as "status" or "scale". */
  readonly subresource?: string | undefined;
}

export interface ListOptions extends CallOptions {
  /** The default is all namespaces. */
  readonly namespace?: string | undefined;
  readonly labelSelector?: LabelSelector | undefined;
  readonly fieldSelector?: FieldSelector | undefined;
}

export interface WatchOptions extends ListOptions {
  readonly resourceVersion?: string | undefined;
}

export interface WriteOptions extends GetOptions {
  readonly dryRun?: boolean | undefined;
  readonly fieldManager?: string | undefined;
  /** What the server does with a field that it does not know. The default is the client's, which is "Strict". */
  readonly fieldValidation?: FieldValidation | undefined;
}

/** "Strict" refuses the write. The others drop the field, with a warning or without. */
export type FieldValidation = "Ignore" | "Warn" | "Strict";

export interface PatchOptions extends WriteOptions {
  /** The default is "json" for an array and "merge" otherwise. */
  readonly type?: "merge" | "json" | "strategic" | undefined;
}

export interface ApplyOptions extends WriteOptions {
  readonly fieldManager: string;
  readonly force?: boolean | undefined;
}

export interface DeleteOptions extends CallOptions {
  /** Given a whole object to delete, its uid is the default. */
  readonly preconditions?:
    | { readonly uid?: string | undefined; readonly resourceVersion?: string | undefined }
    | undefined;
  readonly propagationPolicy?: "Orphan" | "Background" | "Foreground" | undefined;
  readonly gracePeriodSeconds?: number | undefined;
  readonly dryRun?: boolean | undefined;
}

export interface ObjectList<T> {
  readonly items: T[];
  readonly metadata: { readonly resourceVersion: string };
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}
