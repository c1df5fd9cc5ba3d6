import { hash } from "node:crypto";
import type { Unstructured } from "@kubeloom/client";
import { clusterOf, type Row } from "../catalog/row.ts";

export const INDEX_PATTERN = "kubernetes-*";

export function indexName(kind: string): string {
  return `kubernetes-${kind.toLowerCase()}`;
}

/** A UID alone is not enough: a cluster may be registered twice, or restored from another's backup. */
export function documentId(row: Row): string {
  const { uid, namespace, name } = row.metadata;
  return hash("sha256", JSON.stringify([clusterOf(row), row.apiVersion, uid, namespace, name]), "base64url");
}

/** Karmada's document, and beside it the fields that make it searchable by cluster and label, and removable. */
export function toDocument(row: Row, owner: string): object {
  const { name, namespace, resourceVersion, creationTimestamp, deletionTimestamp, labels, annotations } = row.metadata;
  const { spec = null, status = null } = row as Row & Unstructured;
  return {
    apiVersion: row.apiVersion,
    kind: row.kind,
    metadata: { name, namespace, resourceVersion, creationTimestamp, deletionTimestamp, labels, annotations },
    spec: JSON.stringify(spec),
    status: JSON.stringify(status),
    cluster: clusterOf(row),
    labels: Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`),
    created: creationTimestamp,
    owner,
  };
}

const keyword = { type: "keyword" } as const;
const text = { type: "text" } as const;
const textAndKeyword = { type: "text", fields: { keyword: { type: "keyword", ignore_above: 256 } } } as const;
const notIndexed = { type: "object", enabled: false } as const;

/** What is added to an index that Karmada has made. */
export const OWN_FIELDS = { cluster: keyword, labels: keyword, created: { type: "date" }, owner: keyword } as const;

export const MAPPING = {
  dynamic: "false",
  properties: {
    apiVersion: text,
    kind: text,
    metadata: {
      properties: {
        name: textAndKeyword,
        namespace: textAndKeyword,
        resourceVersion: textAndKeyword,
        creationTimestamp: text,
        deletionTimestamp: text,
        labels: notIndexed,
        annotations: notIndexed,
      },
    },
    spec: notIndexed,
    status: notIndexed,
    ...OWN_FIELDS,
  },
} as const;
