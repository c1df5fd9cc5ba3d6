/** Ends a request with a Kubernetes Status. */
export class StatusError extends Error {
  readonly code: number;
  readonly reason: string;

  constructor(code: number, reason: string, message: string) {
    super(message);
    this.code = code;
    this.reason = reason;
  }

  get status(): object {
    const { code, reason, message } = this;
    return { kind: "Status", apiVersion: "v1", metadata: {}, status: "Failure", message, reason, code };
  }
}

export function notFound(): StatusError {
  return new StatusError(404, "NotFound", "the server could not find the requested resource");
}

export interface Target {
  /** Such as `/api/v1` or `/apis/apps/v1`. */
  readonly api: string;
  readonly group: string;
  readonly resource: string;
  readonly identityHash: string | undefined;
  readonly namespace: string | undefined;
  readonly name: string | undefined;
  readonly subresource: readonly string[];
}

export interface Route {
  /** The path of the virtual workspace, or "" for the shard itself. */
  readonly prefix: string;
  /** A name, or `*`. */
  readonly cluster: string;
  /** What follows the cluster. */
  readonly path: string;
  /** Undefined for discovery, `/version` and the like. */
  readonly target: Target | undefined;
}

/** `plural.group`, or the plural alone in the core group. */
export function qualified(resource: string, group: string): string {
  return group ? `${resource}.${group}` : resource;
}

export function encodePath(segments: readonly string[]): string {
  return segments.map((segment) => `/${encodeURIComponent(segment)}`).join("");
}

/** How many segments name the API: `api/v1`, or `apis/GROUP/VERSION`. */
const API_DEPTHS = new Map([
  ["api", 2],
  ["apis", 3],
]);

function targetOf(segments: readonly string[]): Target | undefined {
  const depth = API_DEPTHS.get(segments[0] ?? "");
  if (depth === undefined || segments.length <= depth) return undefined;
  const rest = segments.slice(depth);
  const inNamespace = rest[0] === "namespaces" && rest.length > 2 && !["status", "finalize"].includes(rest[2]!);
  const [named = "", name, ...subresource] = inNamespace ? rest.slice(2) : rest;
  const [resource = "", identityHash] = named.split(":");
  return {
    api: encodePath(segments.slice(0, depth)),
    group: depth === 3 ? segments[1]! : "",
    resource,
    identityHash,
    namespace: inNamespace ? rest[1] : undefined,
    name,
    subresource,
  };
}

export function parseRoute(pathname: string): Route {
  const segments = pathname.split("/").filter(Boolean).map(decodeURIComponent);
  const prefix = segments[0] === "services" ? segments.splice(0, 4) : [];
  const [word, cluster, ...rest] = segments;
  if (word !== "clusters" || !cluster) throw notFound();
  return { prefix: encodePath(prefix), cluster, path: encodePath(rest), target: targetOf(rest) };
}
