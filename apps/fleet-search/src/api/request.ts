import { messageOf } from "@kubeloom/client/internal";
import { rowMatcher, type Filter } from "../catalog/filter.ts";
import { decodePlace, ORDERS, type Order } from "../catalog/order.ts";
import type { Row } from "../catalog/row.ts";
import { HttpError } from "./respond.ts";

export interface ResourcePath {
  readonly apiVersion: string;
  readonly resource: string;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
}

export interface SearchRequest {
  readonly filter: Filter;
  readonly order: Order;
  readonly after: Row | undefined;
  /** Infinity for no limit. */
  readonly limit: number;
  readonly yaml: boolean;
  readonly watch: { readonly initial: boolean; readonly bookmarks: boolean; readonly seconds: number } | undefined;
}

const LONGEST_WATCH_SECONDS = 1800;
const PARAMETERS = new Set([
  "cluster",
  "namespace",
  "name",
  "nameContains",
  "labelSelector",
  "fieldSelector",
  "orderBy",
  "limit",
  "continue",
  "output",
  "watch",
  "sendInitialEvents",
  "allowWatchBookmarks",
  "timeoutSeconds",
  "resourceVersion",
  // Kubernetes clients send these, which change nothing here.
  "resourceVersionMatch",
  "timeout",
  "pretty",
]);
/** A minus in front reverses an order. */
const ORDER_NAMES = Object.keys(ORDERS).flatMap((by) => [by, `-${by}`]);

function refuse(message: string): never {
  throw new HttpError(400, message);
}

/** Reads `api/v1/…` or `apis/GROUP/VERSION/…`, then `[namespaces/NS/]RESOURCE[/NAME]`. */
export function parsePath(path: string): ResourcePath {
  let segments;
  try {
    segments = path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    refuse("The path has a malformed % escape.");
  }
  const [root] = segments;
  const apiVersionEnd = root === "api" ? 2 : 3;
  const apiVersion = segments.slice(1, apiVersionEnd).join("/");
  const rest = segments.slice(apiVersionEnd);
  // With nothing after it, `namespaces/NAME` means the Namespace itself.
  const inNamespace = rest[0] === "namespaces" && rest.length > 2;
  const namespace = inNamespace ? rest[1] : undefined;
  const [resource, name, subresource] = inNamespace ? rest.slice(2) : rest;
  if ((root !== "api" && root !== "apis") || !resource || !/^([\w-][\w.-]*\/)?\w[\w-]*$/.test(apiVersion))
    refuse("The path must go on with api/v1 or apis/GROUP/VERSION, and then [/namespaces/NS]/RESOURCE[/NAME].");
  if (subresource !== undefined) refuse(`Subresources such as "${subresource}" cannot be searched.`);
  return { apiVersion, resource, namespace, name };
}

/** An unknown parameter is refused: a misspelt filter must not pass for none. */
export function parseQuery(query: URLSearchParams, path: ResourcePath | undefined): SearchRequest {
  for (const name of new Set(query.keys())) {
    const repeatable = name === "cluster" || (name === "kind" && !path);
    if (repeatable) continue;
    if (!PARAMETERS.has(name)) refuse(`There is no parameter "${name}".`);
    if (query.getAll(name).length > 1) refuse(`The parameter "${name}" is given more than once.`);
  }
  const text = (name: string): string | undefined => query.get(name) || undefined;
  const choice = (name: string, choices: readonly string[]): string | undefined => {
    const value = text(name);
    if (value && !choices.includes(value)) refuse(`${name} must be one of ${choices.join(", ")}, not "${value}".`);
    return value;
  };
  const flag = (name: string, otherwise = false): boolean => {
    const value = choice(name, ["true", "false", "1", "0"]);
    return value === undefined ? otherwise : value === "true" || value === "1";
  };
  /** As in Kubernetes, none and 0 both mean no limit. */
  const limit = (name: string): number => {
    const value = text(name) ?? "0";
    if (!/^\d+$/.test(value)) refuse(`${name} must be a whole number, not "${value}".`);
    return Number(value) === 0 ? Infinity : Number(value);
  };
  const fromPathOrQuery = (name: "namespace" | "name"): string | undefined => {
    if (path?.[name] && text(name)) refuse(`The ${name} is given both in the path and as a parameter.`);
    return path?.[name] ?? text(name);
  };

  const clusters = query.getAll("cluster").filter(Boolean);
  const filter: Filter = {
    clusters: clusters.length > 0 ? new Set(clusters) : undefined,
    namespace: fromPathOrQuery("namespace"),
    name: fromPathOrQuery("name"),
    nameContains: text("nameContains"),
    labelSelector: text("labelSelector"),
    fieldSelector: text("fieldSelector"),
  };
  try {
    // Only to find a bad selector before the answer has begun.
    rowMatcher(filter);
  } catch (error) {
    refuse(messageOf(error));
  }
  const orderBy = choice("orderBy", ORDER_NAMES) ?? "cluster";
  const order = { by: orderBy.replace("-", "") as Order["by"], descending: orderBy.startsWith("-") };
  const token = text("continue");
  const after = token ? decodePlace(order, token) : undefined;
  if (token && !after) refuse("The continue token is malformed, or is from a search with another orderBy.");
  const yaml = choice("output", ["json", "yaml"]) === "yaml";
  const request = { filter, order, after, limit: limit("limit"), yaml, watch: undefined };
  if (!flag("watch")) return request;
  if (token || yaml) refuse("A watch takes neither continue nor output=yaml.");
  if ((text("resourceVersion") ?? "0") !== "0")
    refuse("A watch cannot resume from a resourceVersion. Leave it out, and the watch starts with the current state.");
  const seconds = Math.min(limit("timeoutSeconds"), LONGEST_WATCH_SECONDS);
  return {
    ...request,
    watch: { initial: flag("sendInitialEvents", true), bookmarks: flag("allowWatchBookmarks"), seconds },
  };
}
