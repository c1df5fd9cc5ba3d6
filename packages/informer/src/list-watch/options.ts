import { formatLabelSelector, parseFieldSelector, type LabelSelector } from "@kubeloom/indexer";
import { pathSegment, type Discovery } from "@kubeloom/client";

/** Which of a resource's objects to follow, and in what form. */
export interface Selection {
  /** The default is all namespaces. A cluster-scoped resource ignores it. */
  readonly namespace?: string | undefined;
  readonly labelSelector?: LabelSelector | undefined;
  readonly fieldSelector?: string | undefined;
  /** Cache `metadata` only. The objects' kind is then PartialObjectMetadata. */
  readonly metadataOnly?: boolean | undefined;
}

export interface ListWatchTuning {
  /** "drop" skips `metadata.managedFields` before it is decoded. The default is "keep". */
  readonly managedFields?: "keep" | "drop" | undefined;
  /** Whether to try a streaming list before a paged one. The default is true. */
  readonly streamingList?: boolean | undefined;
  /** How long a streaming list may make no headway before a paged list takes over. The default is 5 s. */
  readonly streamingStallMs?: number | undefined;
  /** Objects in each page of a list. The default is 500. */
  readonly pageSize?: number | undefined;
  /** How long each watch request lasts, plus up to half again at random. The default is 120. */
  readonly watchTimeoutSeconds?: number | undefined;
  /** Finds the resource to list and watch. The default is the client's discovery. */
  readonly resolver?: Pick<Discovery, "resolve"> | undefined;
}

export type ListWatchOptions = Selection & ListWatchTuning;

export interface CheckedSelection extends Selection {
  readonly labelSelector: string | undefined;
}

/** Throws for a bad selection now, rather than have the server refuse it for ever. Equal selections come out equal. */
export function checkSelection({ namespace, labelSelector, fieldSelector, metadataOnly }: Selection): CheckedSelection {
  if (namespace) pathSegment(namespace, "namespace");
  if (fieldSelector) parseFieldSelector(fieldSelector);
  return {
    namespace: namespace || undefined,
    labelSelector: formatLabelSelector(labelSelector ?? "") || undefined,
    fieldSelector: fieldSelector || undefined,
    metadataOnly: metadataOnly || undefined,
  };
}
