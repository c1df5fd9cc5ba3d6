import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request, type Server } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { parse as parseYaml } from "yaml";
import type { Certificate } from "../certificates.ts";
import type { TestCluster } from "../cluster.ts";
import { cutDiscovery } from "./discovery.ts";
import { encodePath, notFound, parseRoute, qualified, StatusError, type Route, type Target } from "./route.ts";
import { encoded, fromBacking, jsonAccept, restoreStatus, takeIdentityTerms, toBacking } from "./translate.ts";
import type { Document, Metadata } from "./translate.ts";

const JSON_TYPE = { "content-type": "application/json" };

/** The one APIExport that a front serves. Resources are named `plural.group`. */
export interface ServedExport {
  /** The path of its virtual workspace. */
  readonly prefix: string;
  readonly identityHash: string;
  /** The resources that it exports. */
  readonly bound: ReadonlySet<string>;
  /** All that its virtual workspace serves: the bound resources, those that it claims, and APIBindings. */
  readonly served: ReadonlySet<string>;
}

interface Call {
  readonly incoming: IncomingMessage;
  readonly response: ServerResponse;
  readonly query: URLSearchParams;
  readonly route: Route;
}

/** Makes one real API server look like a kcp shard. It keeps no object, and makes up no resourceVersion. */
export class Front {
  readonly clusters = new Set<string>();
  readonly server: Server;
  failDiscovery = false;
  readonly #backing: TestCluster;
  readonly #export: ServedExport;
  readonly #token: string;
  readonly #agent: Agent;
  /** Whether each resource is namespaced. */
  readonly #scopes = new Map<string, boolean>();
  readonly #watches = new Set<ServerResponse>();
  #withholding = false;

  constructor(backing: TestCluster, served: ServedExport, certificate: Certificate, token: string) {
    this.#backing = backing;
    this.#export = served;
    this.#token = token;
    this.#agent = new Agent({ ca: backing.ca, keepAlive: true });
    this.server = createServer({ ...certificate, requestTimeout: 0, keepAliveTimeout: 0 }, (incoming, response) => {
      this.#serve(incoming, response).catch((error: Error) => {
        if (response.headersSent) {
          response.destroy();
          return;
        }
        const failure = error instanceof StatusError ? error : new StatusError(502, "InternalError", error.message);
        response.writeHead(failure.code, JSON_TYPE).end(JSON.stringify(failure.status));
      });
    });
  }

  /** Drops the events of every watch. Returns the way to end those watches with a 410 and go back to normal. */
  withholdEvents(): () => void {
    this.#withholding = true;
    return () => {
      const object = new StatusError(410, "Expired", "too old resource version").status;
      for (const watch of this.#watches) watch.end(`${JSON.stringify({ type: "ERROR", object })}\n`);
      this.#watches.clear();
      this.#withholding = false;
    };
  }

  async stop(): Promise<void> {
    const closed = once(this.server.close(), "close");
    this.server.closeAllConnections();
    this.#agent.destroy();
    await closed;
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    if (incoming.headers.authorization !== `Bearer ${this.#token}`)
      throw new StatusError(401, "Unauthorized", "Unauthorized");
    const { pathname, searchParams: query } = new URL(incoming.url ?? "", "https://front");
    const route = parseRoute(pathname);
    if (route.prefix && route.prefix !== this.#export.prefix) throw notFound();
    if (route.cluster !== "*" && !this.clusters.has(route.cluster))
      throw new StatusError(403, "Forbidden", `access to logical cluster "${route.cluster}" is not permitted`);
    const call = { incoming, response, query, route };
    return route.target ? this.#serveResource(call, route.target) : this.#serveDiscovery(call);
  }

  async #serveDiscovery(call: Call): Promise<void> {
    const { route, response } = call;
    if (this.failDiscovery) throw new StatusError(503, "ServiceUnavailable", "discovery is not ready");
    const answer = await this.#ask(call, route.path, "");
    let body = await text(answer);
    if (answer.statusCode === 200 && /^\/apis?(\/|$)/.test(route.path) && (route.prefix || route.cluster === "*")) {
      const document = JSON.parse(body) as object;
      cutDiscovery(document, route.prefix ? { only: this.#export.served } : { except: this.#export.bound });
      body = JSON.stringify(document);
    }
    reply(response, answer, body);
  }

  /** Refuses what kcp refuses. */
  #admit({ incoming, route }: Call, { resource, group, identityHash, namespace, name }: Target): void {
    const wildcard = route.cluster === "*";
    const id = qualified(resource, group);
    if (wildcard && (incoming.method !== "GET" || name !== undefined))
      throw new StatusError(405, "MethodNotAllowed", "only list and watch are supported across logical clusters");
    if (route.prefix && !this.#export.served.has(id)) throw notFound();
    if (route.prefix && wildcard && namespace !== undefined)
      throw new StatusError(400, "BadRequest", "a request across logical clusters must be across namespaces too");
    // On a shard itself, a bound resource is read across clusters as `plural:identityHash`, unless only its metadata is.
    const needsHash = wildcard && !route.prefix && this.#export.bound.has(id);
    const metadataOnly = jsonAccept(incoming.headers.accept).includes("PartialObjectMetadata");
    if (identityHash === undefined) {
      if (needsHash && !metadataOnly) throw notFound();
    } else if (!needsHash || identityHash !== this.#export.identityHash) {
      throw notFound();
    }
  }

  async #isNamespaced({ api, resource }: Target): Promise<boolean> {
    if (!this.#scopes.has(`${api}/${resource}`)) {
      const { resources } = await this.#backing
        .request<{ resources: { name: string; namespaced: boolean }[] }>("GET", api)
        .catch((error: { status?: number }) => Promise.reject(error.status === 404 ? notFound() : error));
      for (const { name, namespaced } of resources) this.#scopes.set(`${api}/${name}`, namespaced);
    }
    const namespaced = this.#scopes.get(`${api}/${resource}`);
    if (namespaced === undefined) throw notFound();
    return namespaced;
  }

  async #serveResource(call: Call, target: Target): Promise<void> {
    this.#admit(call, target);
    const { incoming, response, query } = call;
    const { cluster } = call.route;
    const { namespace, name } = target;
    const namespaced = await this.#isNamespaced(target);
    if (!namespaced && namespace !== undefined) throw notFound();
    if (incoming.method === "DELETE" && name === undefined) {
      if (namespace === undefined)
        throw new StatusError(405, "MethodNotAllowed", "deleting this collection would cross logical clusters");
      if (query.get("fieldSelector")?.includes("metadata.namespace"))
        throw new StatusError(400, "BadRequest", "the stand-in cannot delete a collection by metadata.namespace");
    }
    const path = backingPath(target, cluster, namespaced);
    // A delete keeps its selector: the front could only filter the answer, when everything had gone.
    const selected = incoming.method === "GET" ? takeIdentityTerms(query) : (): boolean => true;
    const isAskedFor = (home: string, metadata: Metadata): boolean => {
      const inCluster = cluster === "*" ? this.clusters.has(home) : home === cluster;
      const inNamespace = namespace === undefined || metadata.namespace === namespace;
      return inCluster && inNamespace && selected(metadata);
    };
    /** Rewrites an object in place for the client. Returns whether the client should get it. */
    const restore = (object: Document): boolean => {
      const home = fromBacking(object, namespaced);
      return home !== undefined && isAskedFor(home, object.metadata!);
    };

    const answer = await this.#ask(call, path, await bodyFor(incoming, cluster, namespaced));
    if (answer.statusCode === 200 && name === undefined && ["true", "1"].includes(query.get("watch") ?? ""))
      return this.#relayWatch(answer, response, restore);
    const body = await text(answer);
    if (!answer.headers["content-type"]?.includes("json")) return reply(response, answer, body);
    const document = JSON.parse(body) as Document;
    if (document.kind === "Status") restoreStatus(document, cluster);
    else if (name !== undefined || incoming.method === "POST") restore(document);
    else {
      document.items = (document.items ?? []).filter(restore);
      delete document.metadata?.remainingItemCount;
    }
    reply(response, answer, JSON.stringify(document));
  }

  async #ask({ incoming, response, query }: Call, path: string, body: string): Promise<IncomingMessage> {
    const headers = {
      authorization: `Bearer ${this.#backing.token}`,
      accept: jsonAccept(incoming.headers.accept),
      "content-type": incoming.headers["content-type"] ?? "application/json",
      "content-length": Buffer.byteLength(body),
      "user-agent": incoming.headers["user-agent"] ?? "unknown",
    };
    const url = `${this.#backing.url}${path}?${query.toString()}`;
    const outgoing = request(url, { method: incoming.method, headers, agent: this.#agent }).on("error", () => {});
    response.on("close", () => outgoing.destroy());
    const [answer] = (await once(outgoing.end(body), "response")) as [IncomingMessage];
    return answer;
  }

  async #relayWatch(
    answer: IncomingMessage,
    response: ServerResponse,
    restore: (object: Document) => boolean,
  ): Promise<void> {
    response.writeHead(200, JSON_TYPE).flushHeaders();
    this.#watches.add(response);
    response.on("close", () => this.#watches.delete(response));
    let withheld = false;
    for await (const line of createInterface({ input: answer })) {
      withheld ||= this.#withholding || response.writableEnded;
      if (withheld) continue;
      const event = JSON.parse(line) as { type: string; object: Document };
      if (event.type === "BOOKMARK" || event.type === "ERROR" || restore(event.object))
        response.write(`${JSON.stringify(event)}\n`);
    }
    if (!withheld) response.end();
  }
}

/** Where the backing server has what a request names. */
function backingPath(
  { api, namespace, resource, name, subresource }: Target,
  cluster: string,
  namespaced: boolean,
): string {
  const segments: string[] = [];
  if (namespace !== undefined && cluster !== "*") segments.push("namespaces", encoded(cluster, namespace));
  segments.push(resource);
  if (name !== undefined) segments.push(namespaced ? name : encoded(cluster, name));
  return api + encodePath([...segments, ...subresource]);
}

function reply(response: ServerResponse, answer: IncomingMessage, body: string): void {
  const headers = Object.entries(answer.headers).filter(([name]) => ["content-type", "retry-after"].includes(name));
  response.writeHead(answer.statusCode ?? 502, Object.fromEntries(headers)).end(body);
}

async function bodyFor(incoming: IncomingMessage, cluster: string, namespaced: boolean): Promise<string> {
  const body = await text(incoming);
  const type = incoming.headers["content-type"] ?? "application/json";
  if (!body || type.includes("json-patch")) return body;
  if (!/json|yaml/.test(type)) throw new StatusError(415, "UnsupportedMediaType", "the stand-in speaks JSON only");
  try {
    const document = (type.includes("yaml") ? parseYaml(body, { logLevel: "error" }) : JSON.parse(body)) as Document;
    toBacking(document, cluster, namespaced);
    return JSON.stringify(document);
  } catch {
    throw new StatusError(400, "BadRequest", "the request's body is not an object");
  }
}
