/** Logical clusters live in one backing server as `<cluster>--<namespace>`, or `<cluster>--<name>` if cluster-scoped. */
export const SEPARATOR = "--";

const CLUSTER_ANNOTATION = "kcp.io/cluster";
const NAME_LABEL = "kubernetes.io/metadata.name";
const IDENTITY_TERM = /^metadata\.(name|namespace)(!=|==?)(.*)$/s;

export interface Metadata {
  name?: string;
  generateName?: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string> | null;
  remainingItemCount?: number;
}

/** An object, a list or a Status. */
export interface Document {
  kind?: string;
  metadata?: Metadata;
  items?: Document[] | null;
  message?: string;
  details?: { name?: string };
}

export function encoded(cluster: string, name: string): string {
  return cluster + SEPARATOR + name;
}

function fieldsWithCluster(namespaced: boolean): readonly ("namespace" | "name" | "generateName")[] {
  return namespaced ? ["namespace"] : ["name", "generateName"];
}

/** Rewrites an object, or a patch in the shape of one, for the backing server. */
export function toBacking({ metadata }: Document, cluster: string, namespaced: boolean): void {
  if (!metadata) return;
  delete metadata.annotations?.[CLUSTER_ANNOTATION];
  for (const field of fieldsWithCluster(namespaced)) metadata[field] &&= encoded(cluster, metadata[field]);
}

/** Rewrites a backing object for a client, and returns its cluster. Undefined if it belongs to none. */
export function fromBacking({ metadata }: Document, namespaced: boolean): string | undefined {
  const stored = (namespaced ? metadata?.namespace : metadata?.name) ?? "";
  if (!metadata || !stored.includes(SEPARATOR)) return undefined;
  const cluster = stored.slice(0, stored.indexOf(SEPARATOR));
  const restore = (text: string): string => text.replace(encoded(cluster, ""), "");
  for (const field of fieldsWithCluster(namespaced)) metadata[field] &&= restore(metadata[field]);
  if (metadata.labels?.[NAME_LABEL] === stored) metadata.labels[NAME_LABEL] = restore(stored);
  metadata.annotations = { ...metadata.annotations, [CLUSTER_ANNOTATION]: cluster };
  return cluster;
}

export function restoreStatus(status: Document, cluster: string): void {
  status.message &&= status.message.replaceAll(encoded(cluster, ""), "");
  if (status.details?.name) status.details.name = status.details.name.replace(encoded(cluster, ""), "");
}

/** Takes the terms about name and namespace out of the query, and returns the test that they stand for. */
export function takeIdentityTerms(query: URLSearchParams): (metadata: Metadata) => boolean {
  const terms = (query.get("fieldSelector") ?? "").split(/(?<!\\),/);
  const kept = terms.filter((term) => !IDENTITY_TERM.test(term)).join(",");
  if (kept) query.set("fieldSelector", kept);
  else query.delete("fieldSelector");
  const taken = terms.map((term) => IDENTITY_TERM.exec(term)).filter((term) => term !== null);
  return (metadata) =>
    taken.every(([, field, operator, value]) => {
      const actual = metadata[field as "name" | "namespace"] ?? "";
      return operator === "!=" ? actual !== value : actual === value;
    });
}

/** The JSON forms among those that a client accepts, but for tables and aggregated discovery. */
export function jsonAccept(accept = ""): string {
  const metadataOnly = accept.split(",").filter((type) => /^\s*application\/json;.*PartialObjectMetadata/.test(type));
  return [...metadataOnly, "application/json"].join(",");
}
