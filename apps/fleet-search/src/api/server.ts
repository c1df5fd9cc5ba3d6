import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { isIPv6, type AddressInfo } from "node:net";
import { messageOf } from "@kubeloom/client/internal";
import type { Logger } from "@kubeloom/controller";
import type { KindName } from "@kubeloom/multicluster";
import type { Hub } from "../hub/hub.ts";
import { ASSETS, POLICY } from "../page/assets.ts";
import { checkHost, Gate } from "./access.ts";
import { clusterHealth } from "./health.ts";
import { KindFinder } from "./kinds.ts";
import { parsePath, parseQuery, type ResourcePath } from "./request.ts";
import { begin, HttpError, sendJson, sendStatus } from "./respond.ts";
import { list, watch, type Searchable, type Target } from "./search.ts";

export const SEARCH_PATH = "/apis/search.karmada.io/v1alpha1/search";

export interface ServerOptions extends Searchable {
  readonly hub: Hub | undefined;
  /** With it, every caller is authorised on the hub. */
  readonly tls: { readonly cert: string; readonly key: string } | undefined;
  readonly logger: Logger;
}

/** A name is a kind with or without its API version: `Deployment` or `apps/v1/Deployment`. */
function hasName(type: KindName, name: string): boolean {
  return name === type.kind || name === `${type.apiVersion}/${type.kind}`;
}

/** The search API and the page. */
export class SearchServer {
  readonly #options: ServerOptions;
  readonly #server: ReturnType<typeof createServer | typeof createSecureServer>;
  readonly #kinds: KindFinder;
  readonly #gate: Gate | undefined;

  constructor(options: ServerOptions) {
    const { tls, hub, fleet } = options;
    this.#options = options;
    this.#kinds = new KindFinder(fleet, hub?.pool.client);
    this.#gate = tls && new Gate(hub!.pool.client);
    try {
      this.#server = tls ? createSecureServer(tls) : createServer();
    } catch (cause) {
      throw new Error(`The TLS certificate and key cannot be used: ${messageOf(cause)}`, { cause });
    }
    this.#server.on("request", (request: IncomingMessage, response: ServerResponse) => {
      this.#serve(request, response).catch((error: unknown) => this.#fail(error, response));
    });
  }

  /** Returns the URL. */
  async listen(host: string, port: number): Promise<string> {
    await once(this.#server.listen(port, host), "listening");
    const bound = (this.#server.address() as AddressInfo).port;
    return `${this.#gate ? "https" : "http"}://${isIPv6(host) ? `[${host}]` : host}:${bound}`;
  }

  close(): Promise<void> {
    return new Promise((resolve) => this.#server.close(() => resolve()).closeAllConnections());
  }

  #fail(error: unknown, response: ServerResponse): void {
    const failure = error instanceof HttpError ? error.cause : error;
    if (failure) this.#options.logger.error({}, `A request failed: ${messageOf(failure)}`);
    if (response.headersSent) response.destroy();
    else sendStatus(response, error instanceof HttpError ? error : new HttpError(500, messageOf(error)));
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { fleet, hub } = this.#options;
    if (!this.#gate) checkHost(request);
    if (request.method !== "GET") {
      response.setHeader("allow", "GET");
      throw new HttpError(405, "GET is the only method.");
    }
    const [, path = "", search] = /^([^?]*)\??(.*)$/s.exec(request.url ?? "") ?? [];
    const asset = ASSETS.get(path);
    if (asset) {
      begin(response, 200, `${asset.type}; charset=utf-8`, { "content-security-policy": POLICY });
      response.end(asset.text);
      return;
    }
    await this.#gate?.admit(request);
    if (path === `${SEARCH_PATH}/clusters`)
      return sendJson(response, 200, {
        hubError: hub?.error && messageOf(hub.error),
        items: clusterHealth(this.#options),
      });

    const query = new URLSearchParams(search);
    const isCache = `${path}/`.startsWith(`${SEARCH_PATH}/cache/`);
    if (!isCache && path !== `${SEARCH_PATH}/objects`)
      throw new HttpError(404, `There is nothing here. Try ${SEARCH_PATH}/cache/api/v1/pods.`);
    const resource = isCache ? parsePath(path.slice(`${SEARCH_PATH}/cache`.length)) : undefined;
    const parsed = parseQuery(query, resource);
    const unknown = [...(parsed.filter.clusters ?? [])].find((name) => !fleet.status(name));
    if (unknown !== undefined) throw new HttpError(400, `No cluster "${unknown}" is being searched.`);
    const target = resource ? await this.#oneKind(resource) : this.#namedKinds(query.getAll("kind").filter(Boolean));
    if (parsed.watch) await watch(this.#options, target, parsed, response);
    else await list(this.#options, target, parsed, response);
  }

  async #oneKind(resource: ResourcePath): Promise<Target> {
    const { apiVersion, kind } = await this.#kinds.find(resource);
    return {
      list: { apiVersion, kind: `${kind}List` },
      includes: (type) => type.kind === kind && type.apiVersion === apiVersion,
    };
  }

  /** No names means all kinds. */
  #namedKinds(names: readonly string[]): Target {
    const { kinds } = this.#options.catalog;
    const unknown = names.find((name) => !kinds.some((type) => hasName(type, name)));
    if (unknown !== undefined) throw new HttpError(400, `No kind "${unknown}" is being searched.`);
    return {
      list: { apiVersion: "v1", kind: "List" },
      includes: (type) => names.length === 0 || names.some((name) => hasName(type, name)),
    };
  }
}
