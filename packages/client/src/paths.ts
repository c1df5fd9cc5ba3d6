import type { FieldSelector, LabelSelector } from "@kubeloom/indexer";
import { formatFieldSelector, formatLabelSelector } from "@kubeloom/indexer/internal";
import type { ResourceName } from "./kind.ts";

/** Only `labelSelector` and `fieldSelector` may be objects. */
export type QueryParameters = Readonly<Record<string, QueryValue | undefined>>;

type QueryValue = string | number | boolean | LabelSelector | FieldSelector;

/** Text as one segment of a URL path. What would still address something else once decoded is refused. */
export function pathSegment(text: string | undefined, what = "name"): string {
  if (typeof text !== "string" || text === "" || text === "." || text === ".." || /[/%]/.test(text)) {
    throw new TypeError(
      `${JSON.stringify(text)} is not a valid ${what}: it must not be empty, "." or "..", or hold "/" or "%".`,
    );
  }
  return encodeURIComponent(text).replaceAll("%3A", ":");
}

export function apiPath(apiVersion: string): string {
  const parts = apiVersion.split("/").map((part) => pathSegment(part, "part of an apiVersion"));
  return `/${parts.length === 1 ? "api" : "apis"}/${parts.join("/")}`;
}

export type ResolvedName = Extract<ResourceName, { resource: string }>;

/** The path of a resource's objects, in one namespace or in all. A cluster-scoped resource ignores the namespace. */
export function collectionPath({ apiVersion, resource, namespaced }: ResolvedName, namespace?: string): string {
  const scope = namespaced && namespace ? `/namespaces/${pathSegment(namespace, "namespace")}` : "";
  return `${apiPath(apiVersion)}${scope}/${pathSegment(resource, "resource")}`;
}

/** Completes "Cannot …", as in `list pods in namespace "a"`. */
export function describeAction(verb: string, type: ResolvedName, namespace?: string, name?: string): string {
  const what = name ? `${verb} ${type.resource} "${name}"` : `${verb} ${type.resource}`;
  if (!type.namespaced) return what;
  return namespace ? `${what} in namespace "${namespace}"` : `${what} in all namespaces`;
}

function queryText(name: string, value: QueryValue): string {
  if (typeof value === "string") return value;
  if (name === "labelSelector") return formatLabelSelector(value as LabelSelector);
  if (name === "fieldSelector") return formatFieldSelector(value as FieldSelector);
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  throw new TypeError(`The query parameter "${name}" must be a string, number or boolean.`);
}

export function withQuery(path: string, parameters: QueryParameters = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    const text = queryText(name, value ?? "");
    if (text !== "") query.set(name, text);
  }
  return query.size > 0 ? `${path}?${query.toString()}` : path;
}
