import type { Discovery } from "@kubeloom/client";
import {
  checkNamespace,
  formatFieldSelector,
  formatLabelSelector,
  parseFieldSelector,
} from "@kubeloom/indexer/internal";
import type { FieldSelector, LabelSelector } from "@kubeloom/indexer";

/** Which of a resource's objects to follow, and in what form. */
export interface Selection {
  /** The default is all namespaces. A cluster-scoped resource ignores it. */
  readonly namespace?: string | undefined;
  readonly labelSelector?: LabelSelector | undefined;
  readonly fieldSelector?: FieldSelector | undefined;
  /** Cache `metadata` only. The objects' kind is then PartialObjectMetadata, and `typeOf()` gives the real one. */
  readonly metadataOnly?: boolean | undefined;
}

export interface ListWatchTuning {
  /** "drop" skips `metadata.managedFields` before it is decoded. The default is "keep". */
  readonly managedFields?: "keep" | "drop" | undefined;
  /** Whether to ask for built-in kinds, and for metadata, in protobuf. The default is true. The objects are the same. */
  readonly protobuf?: boolean | undefined;
  /** True tries a streaming list before a paged one, and false never does. By default one follows pages that expired. */
  readonly streamingList?: boolean | undefined;
  /** How long a streaming list may make no headway before a paged list takes over. The default is 5 s. */
  readonly streamingStallMs?: number | undefined;
  /** Objects in each page of a list. By default pages grow from 500, and a recent server sends a long list whole. */
  readonly pageSize?: number | undefined;
  /** How long each watch request lasts, plus up to half again at random. The default is 120. */
  readonly watchTimeoutSeconds?: number | undefined;
  /** The time between lists of a kind that cannot be watched. The default is 10 s. */
  readonly pollIntervalMs?: number | undefined;
  /** Finds the resource to list and watch. The default is the client's discovery. */
  readonly resolver?: Pick<Discovery, "resolve"> | undefined;
}

export const TUNING_OPTIONS = [
  "managedFields",
  "protobuf",
  "streamingList",
  "streamingStallMs",
  "pageSize",
  "watchTimeoutSeconds",
  "pollIntervalMs",
  "resolver",
] as const satisfies readonly (keyof ListWatchTuning)[];

export interface Trimming {
  /** Keeps only these fields, such as "spec.containers[].image", besides those that identify an object. */
  readonly select?: readonly string[] | undefined;
}

export type ListWatchOptions = Selection & ListWatchTuning;

export interface CheckedSelection extends Selection {
  readonly labelSelector: string | undefined;
  readonly fieldSelector: string | undefined;
}

/** Throws for a bad selection now, rather than have the server refuse it for ever. Equal selections come out equal. */
export function checkSelection({ namespace, labelSelector, fieldSelector, metadataOnly }: Selection): CheckedSelection {
  if (namespace) checkNamespace(namespace);
  if (fieldSelector) parseFieldSelector(fieldSelector);
  return {
    namespace: namespace || undefined,
    labelSelector: formatLabelSelector(labelSelector ?? "") || undefined,
    fieldSelector: formatFieldSelector(fieldSelector ?? "") || undefined,
    metadataOnly: metadataOnly || undefined,
  };
}
