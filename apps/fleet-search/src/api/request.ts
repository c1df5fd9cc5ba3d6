import { messageOf } from "@kubeloom/client/internal";
import { rowMatcher, type Filter } from "../catalog/filter.ts";
import { decodePlace, ORDERS, type Order } from "../catalog/order.ts";
import type { Row } from "../catalog/row.ts";
import { Refusal } from "./respond.ts";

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
/** The last two are sent by Kubernetes clients, and change nothing here. */
const PARAMETERS = new Set(
  "cluster namespace name nameContains labelSelector fieldSelector orderBy limit continue output watch sendInitialEvents allowWatchBookmarks timeoutSeconds resourceVersion resourceVersionMatch timeout pretty".split(
    " ",
  ),
);

function refuse(message: string): never {
  throw new Refusal(400, message);
}

/** Reads `api/v1/…` or `apis/GROUP/VERSION/…`, then `[namespaces/NS/]RESOURCE[/NAME]`. */
export function parsePath(path: string): ResourcePath {
  let segments;
  try {
    segments = path.split("/").filter(Boolean).map(decodeURIComponent);
  } catch {
    refuse("The path has a malformed % escape.");
  }
  const [root, ...rest] = segments;
  const apiVersion = rest.splice(0, root === "api" ? 1 : 2).join("/");
  const namespace = rest[0] === "namespaces" && rest.length > 2 ? rest.splice(0, 2)[1] : undefined;
  const [resource, name, subresource] = rest;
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
  const flag = (name: string, otherwise = false): boolean =>
    ["true", "1"].includes(choice(name, ["true", "false", "1", "0"]) ?? String(otherwise));
  const count = (name: string): number => {
    const value = text(name) ?? "0";
    return /^\d+$/.test(value) ? Number(value) || Infinity : refuse(`${name} must be a whole number, not "${value}".`);
  };
  const part = (name: "namespace" | "name"): string | undefined => {
    if (path?.[name] && text(name)) refuse(`The ${name} is given both in the path and as a parameter.`);
    return path?.[name] ?? text(name);
  };

  const clusters = query.getAll("cluster").filter(Boolean);
  const filter: Filter = {
    clusters: clusters.length > 0 ? new Set(clusters) : undefined,
    namespace: part("namespace"),
    name: part("name"),
    nameContains: text("nameContains"),
    labelSelector: text("labelSelector"),
    fieldSelector: text("fieldSelector"),
  };
  try {
    rowMatcher(filter);
  } catch (error) {
    refuse(messageOf(error));
  }
  const orderBy =
    choice(
      "orderBy",
      Object.keys(ORDERS).flatMap((by) => [by, `-${by}`]),
    ) ?? "cluster";
  const order = { by: orderBy.replace("-", "") as Order["by"], descending: orderBy.startsWith("-") };
  const token = text("continue");
  const after = token
    ? (decodePlace(order, token) ??
      refuse("The continue token is malformed, or is from a search with another orderBy."))
    : undefined;
  const yaml = choice("output", ["json", "yaml"]) === "yaml";
  const request = { filter, order, after, limit: count("limit"), yaml, watch: undefined };
  if (!flag("watch")) return request;
  if (token || yaml) refuse("A watch takes neither continue nor output=yaml.");
  if ((text("resourceVersion") ?? "0") !== "0")
    refuse("A watch cannot resume from a resourceVersion. Leave it out, and the watch starts with the current state.");
  const seconds = Math.min(count("timeoutSeconds"), LONGEST_WATCH_SECONDS);
  return {
    ...request,
    watch: { initial: flag("sendInitialEvents", true), bookmarks: flag("allowWatchBookmarks"), seconds },
  };
}
