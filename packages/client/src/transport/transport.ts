import type { OutgoingHttpHeaders } from "node:http";
import { tokenBucket, type RateLimiter } from "@kubeloom/workqueue";
import { abortable, sleep, withAnySignal } from "../abort.ts";
import { Authenticator, type Credentials } from "../auth/authenticator.ts";
import { serverUrl, type ClientConfig, type Impersonation } from "../config/config.ts";
import { hasCode, KubeError } from "../errors.ts";
import { IncomingResponse, type ByteStream } from "./byte-stream.ts";
import { ConnectionPool, type Protocol } from "./connection-pool.ts";
import { ConnectionLost, type Connection, type Outgoing } from "./connection.ts";
import type { Route } from "./dial.ts";
import { gunzipped } from "./gunzip.ts";
import { isLoopback, proxyFor } from "./proxy.ts";
import { apiErrorOf, type StatusReader } from "./api-error-of.ts";
import { onceEach, warningsIn, type WarningHandler } from "./warnings.ts";
import { Watchdog } from "./watchdog.ts";

/** kube-apiserver gives up on a request after 60 s, and its own answer is the better one. */
const DEFAULT_QUIET_MS = 75_000;
const MAX_RETRIES = 10;

export interface TransportOptions {
  /** How soon a link that answers no ping counts as dead. The default is 12 s. */
  readonly deadLinkMs?: number | undefined;
  /** The server also takes the part before the first slash as the default field manager. */
  readonly userAgent?: string | undefined;
  /** Hears of every warning that the server sends. The default writes each distinct one to stderr, once. */
  readonly onWarning?: WarningHandler | undefined;
  /** Spaces out requests, watches aside. There is no limit by default: the server's flow control sets the pace. */
  readonly rateLimit?: RateLimit | undefined;
}

export interface RateLimit {
  readonly perSecond: number;
  readonly burst: number;
}

export interface RequestCount {
  readonly host: string;
  readonly method: string;
  /** The HTTP status, or "<error>" where there was none. */
  readonly code: string;
  readonly count: number;
}

export interface Call extends Outgoing {
  readonly action: string;
  readonly signal: AbortSignal | undefined;
  readonly retry: boolean;
  readonly isWatch?: boolean | undefined;
  readonly quietMs?: number | undefined;
  readonly compress?: boolean | undefined;
  readonly readStatus?: StatusReader | undefined;
  readonly limitCredentialsWait?: boolean | undefined;
}

export function impersonationHeaders(as: Impersonation | undefined): OutgoingHttpHeaders {
  if (!as) return {};
  // A header's value is bytes, which Node takes one per character.
  const bytes = (value: string): string => Buffer.from(value).toString("latin1");
  const headers: OutgoingHttpHeaders = { "impersonate-user": bytes(as.user) };
  if (as.uid) headers["impersonate-uid"] = bytes(as.uid);
  if (as.groups?.length) headers["impersonate-group"] = as.groups.map(bytes);
  for (const [key, values] of Object.entries(as.extra ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key).toLowerCase()}`] = values.map(bytes);
  }
  return headers;
}

/** Credentials never cross a network in the clear. */
function isPrivate({ server, proxy }: Route): boolean {
  return server.protocol === "https:" || (!proxy && isLoopback(server));
}

/** Sends requests to one server with fresh credentials, and repeats those that are safe and worth repeating. */
export class Transport {
  readonly requestCounts = new Map<string, RequestCount>();
  readonly #closing = new AbortController();
  readonly #options: TransportOptions;
  readonly #authenticator: Authenticator;
  readonly #pool: ConnectionPool;
  readonly #onWarning: WarningHandler;
  readonly #rateLimiter: RateLimiter | undefined;
  #route: Route;

  constructor(config: ClientConfig, options: TransportOptions) {
    this.#options = options;
    this.#onWarning =
      options.onWarning ?? onceEach((message, request) => console.error("kubeloom: warning: %s: %s", request, message));
    this.#rateLimiter = options.rateLimit && tokenBucket(options.rateLimit);
    this.#route = this.#routeTo(config);
    this.#authenticator = new Authenticator(config, this.closed);
    this.#pool = new ConnectionPool(this.#route, this.closed);
  }

  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  get config(): ClientConfig {
    return this.#route.config;
  }

  get server(): URL {
    return this.#route.server;
  }

  #routeTo(config: ClientConfig): Route {
    if (typeof config.server !== "string") {
      throw new KubeError(
        "BAD_CONFIG",
        "A Client needs a KubeConfig or { server }. To load a kubeconfig, use connect().",
      );
    }
    const server = serverUrl(config);
    return { server, proxy: proxyFor(server, config.proxyUrl), config, deadLinkMs: this.#options.deadLinkMs ?? 12_000 };
  }

  configure(config: ClientConfig): void {
    const route = this.#routeTo(config);
    if (route.server.href !== this.server.href) {
      throw new KubeError("BAD_CONFIG", "A client cannot move to another server. Make a new one.");
    }
    this.#route = route;
    this.#authenticator.configure(config);
    this.#pool.renew(route);
  }

  async protocol(signal: AbortSignal | undefined): Promise<Protocol> {
    if (!this.#pool.protocol) await this.#connect({ signal }, () => {});
    return this.#pool.protocol!;
  }

  async authenticate(signal: AbortSignal | undefined): Promise<void> {
    this.closed.throwIfAborted();
    await this.#authenticator.current(signal);
  }

  /** Waits for the authenticator as long as the call allows. Its work goes on until the call's signal aborts. */
  #waitForCredentials<T>(waiting: Promise<T>, { limitCredentialsWait }: Partial<Call>): Promise<T> {
    if (!limitCredentialsWait) return waiting;
    const late = new AbortController();
    const watchdog = new Watchdog(this.#route.deadLinkMs, () =>
      late.abort(new KubeError("TIMEOUT", `The credentials for ${this.server.host} have not come yet.`)),
    );
    return abortable(waiting, late.signal).finally(() => watchdog.stop());
  }

  async #connect(call: Partial<Call>, use: (credentials: Credentials, connection: Connection) => void): Promise<void> {
    this.closed.throwIfAborted();
    const credentials = await this.#waitForCredentials(this.#authenticator.current(call.signal), call);
    try {
      await this.#pool.withConnection(credentials, call.signal, (connection) => use(credentials, connection));
    } catch (error) {
      // A failed handshake is how a rotated CA shows.
      this.#authenticator.rereadFiles();
      throw error;
    }
  }

  async #attempt(call: Call): Promise<{ response: IncomingResponse; used: Credentials }> {
    let sent!: { response: IncomingResponse; used: Credentials };
    const connecting = this.#connect(call, (used, connection) => {
      const headers: OutgoingHttpHeaders = { "user-agent": this.#options.userAgent ?? "kubeloom", ...call.headers };
      if (call.compress) headers["accept-encoding"] = "gzip";
      if (call.body !== undefined) headers["content-length"] = Buffer.byteLength(call.body);
      if (used.authorization && isPrivate(this.#route)) headers.authorization = used.authorization;
      sent = { response: new IncomingResponse(call.quietMs ?? DEFAULT_QUIET_MS, call.signal), used };
      try {
        connection.send({ ...call, headers }, sent.response);
      } catch (error) {
        sent.response.fail(error);
      }
    });
    try {
      await connecting;
      await sent.response.begun;
      if (!sent.response.statusCode) throw sent.response.failure?.error;
      return sent;
    } finally {
      const code = String((sent as typeof sent | undefined)?.response.statusCode || "<error>");
      const count = (this.requestCounts.get(call.method + code)?.count ?? 0) + 1;
      this.requestCounts.set(call.method + code, { host: this.server.host, method: call.method, code, count });
    }
  }

  /** Resolves at the headers of a success. */
  async send(call: Call): Promise<ByteStream> {
    let reconnected = false;
    let reauthenticated = false;
    let retries = 0;
    const throttleMs = call.isWatch ? 0 : this.#rateLimiter?.(1, undefined);
    if (throttleMs) await this.#wait(throttleMs, call.signal);
    for (;;) {
      let response, used;
      try {
        ({ response, used } = await this.#attempt(call));
      } catch (error) {
        const harmless = error instanceof ConnectionLost && (error.refused || (call.method === "GET" && !reconnected));
        if (!harmless || retries === MAX_RETRIES) throw error;
        retries++;
        reconnected = true;
        continue;
      }
      const body = response.headers["content-encoding"] === "gzip" ? gunzipped(response, call.signal) : response;
      for (const warning of warningsIn(response.headers)) this.#warn(warning, call.action);
      if (body.statusCode >= 200 && body.statusCode < 300) return body;
      const sentSecrets = call.body !== undefined && /\/secrets(\/|\?|$)/.test(call.path);
      const error = await apiErrorOf(body, call.action, sentSecrets, call.readStatus);
      if (hasCode(error, "UNAUTHORIZED") && !reauthenticated) {
        reauthenticated = true;
        if (await this.#waitForCredentials(this.#authenticator.refused(used, call.signal), call)) continue;
      }
      // After another 5xx a write may have gone through, and a repeat could create a second object.
      const repeatable = [429, 503].includes(error.statusCode) || (error.statusCode >= 500 && call.method === "GET");
      if (!call.retry || !repeatable || error.retryAfterMs === undefined || retries === MAX_RETRIES) throw error;
      retries++;
      await this.#wait(error.retryAfterMs, call.signal);
    }
  }

  #warn(message: string, request: string): void {
    try {
      this.#onWarning(message, request);
    } catch (error) {
      // The request has been carried out, and must not look as if it had failed.
      console.error("kubeloom: onWarning threw:", error);
    }
  }

  #wait(ms: number, signal: AbortSignal | undefined): Promise<void> {
    return withAnySignal([signal, this.closed], (either) => sleep(ms, either));
  }

  close(): void {
    this.#closing.abort(new KubeError("CLOSED", "The client is closed."));
  }
}
