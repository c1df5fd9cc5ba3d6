import { checkOptions } from "@kubeloom/indexer/internal";
import { stopOnAbort } from "./abort.ts";
import { fromClientNode, type KubeConfigLike } from "./config/client-node.ts";
import type { ClientConfig, Impersonation } from "./config/config.ts";
import { loadConfig, type KubeconfigOptions } from "./config/kubeconfig.ts";
import { Discovery } from "./discovery.ts";
import { encodeBody } from "./exact-integers.ts";
import { parseJson } from "./json.ts";
import type { Kind } from "./kind.ts";
import { pathSegment, withQuery } from "./paths.ts";
import type { Requester, RequestOptions } from "./requester.ts";
import type { CallOptions, FieldValidation } from "./resource-options.ts";
import { Resource } from "./resource.ts";
import { readBytes, type ByteStream } from "./transport/byte-stream.ts";
import type { Protocol } from "./transport/connection-pool.ts";
import { impersonationHeaders, Transport, type RequestCount, type TransportOptions } from "./transport/transport.ts";
import type { KubeObject, Unstructured } from "./wire.ts";
import { observed, tellObserver, type ResourceWrite } from "./writes.ts";

/** Just under the longest string that V8 can hold. */
const MAX_ANSWER_BYTES = 500 << 20;

export interface ClientOptions extends TransportOptions {
  /** The default for writes through `resource()`. Its own default is "Strict", as with kubectl. */
  readonly fieldValidation?: FieldValidation | undefined;
  /** Closes the client. */
  readonly signal?: AbortSignal | undefined;
}

export const CLIENT_OPTIONS = [
  "deadLinkMs",
  "userAgent",
  "onWarning",
  "rateLimit",
  "fieldValidation",
] as const satisfies readonly (keyof ClientOptions)[];

export interface Scope {
  /** Added to the server's URL, such as `/clusters/root`. */
  readonly path?: string | undefined;
  readonly impersonate?: Impersonation | undefined;
}

type WriteListener = (write: ResourceWrite, writer: Client) => void;

function configOf(source: KubeConfigLike | ClientConfig): ClientConfig {
  if (typeof source !== "object" || source === null)
    throw new TypeError("A Client needs a KubeConfig or { server }. To load a kubeconfig, use connect().");
  return "getCurrentCluster" in source ? fromClientNode(source) : source;
}

/** Talks to one API server. It connects at the first request; an idle one does not keep the process alive. */
export class Client implements Requester, AsyncDisposable {
  readonly #transport: Transport;
  readonly #parent: Client | undefined;
  readonly #prefix: string;
  readonly #impersonate: Impersonation | undefined;
  readonly #fieldValidation: FieldValidation;
  #discovery: Discovery | undefined;
  #writeListeners: Set<WriteListener> | undefined;

  constructor(config: KubeConfigLike | ClientConfig, options?: ClientOptions);
  /** The same as `parent.scoped(scope)`. */
  constructor(parent: Client, scope: Scope);
  constructor(source: KubeConfigLike | ClientConfig | Client, options: ClientOptions & Scope = {}) {
    if (source instanceof Client) {
      const segments = (options.path ?? "").split("/").filter(Boolean);
      this.#parent = source;
      this.#transport = source.#transport;
      this.#prefix = source.#prefix + segments.map((each) => `/${pathSegment(each, "path segment")}`).join("");
      this.#impersonate = options.impersonate ?? source.#impersonate;
      this.#fieldValidation = source.#fieldValidation;
    } else {
      this.#transport = new Transport(configOf(source), options);
      this.#prefix = this.#transport.server.pathname.replace(/\/+$/, "");
      this.#fieldValidation = options.fieldValidation ?? "Strict";
      stopOnAbort(options.signal, this.closed, () => this.close());
    }
  }

  /** The URL that request paths are added to. */
  get url(): string {
    return this.#transport.server.origin + this.#prefix;
  }

  /** The namespace of the kubeconfig's context, or of this pod. */
  get namespace(): string {
    return this.#transport.config.namespace ?? "default";
  }

  /** Aborts when the client is closed. */
  get closed(): AbortSignal {
    return this.#transport.closed;
  }

  /** Requests so far on this client's connections, by method and status. */
  get requestCounts(): ReadonlyMap<string, RequestCount> {
    return this.#transport.requestCounts;
  }

  get discovery(): Discovery {
    this.#discovery ??= new Discovery((path, options) => this.request(path, { ...options, quietMs: 35_000 }));
    return this.#discovery;
  }

  resource<T extends KubeObject = Unstructured>(type: Kind<T>): Resource<T> {
    return new Resource(this, type, this.#fieldValidation, (write) => {
      this.#announce(write, this);
      tellObserver(write);
    });
  }

  /** A client under a path prefix or as another user, on this one's connections. Closing it does nothing. */
  scoped(scope: Scope): Client {
    return new Client(this, scope);
  }

  /** Takes new credentials, TLS or proxy settings for the same server. Open watches carry on. */
  configure(config: KubeConfigLike | ClientConfig): void {
    this.#transport.configure(configOf(config));
  }

  /** Hears of each write through `resource()` on this client and those scoped from it. Returns the way to stop. */
  onWrite(listener: WriteListener): () => void {
    const listeners = (this.#writeListeners ??= new Set()).add(listener);
    return () => void listeners.delete(listener);
  }

  #announce(write: ResourceWrite, writer: Client): void {
    this.#writeListeners?.forEach((listener) => listener(write, writer));
    if (this.#parent) this.#parent.#announce(write, writer);
  }

  /** The protocol that the server speaks. Connects if that is not known yet. */
  protocol({ signal }: CallOptions = {}): Promise<Protocol> {
    return this.#transport.protocol(signal);
  }

  /**
   * Waits until there are credentials. A plugin ends with the last request that waits for it, so call this before a
   * request whose time limit a login could outlast.
   */
  authenticate({ signal }: CallOptions = {}): Promise<void> {
    return this.#transport.authenticate(signal);
  }

  /** Any request, with a JSON answer. Put outside text into `path` through `pathSegment()`. */
  async request<T = unknown>(path: string, options?: RequestOptions): Promise<T> {
    return parseJson<T>(await observed(this.text(path, options)), `The answer to ${path}`);
  }

  /** Any request, with a text answer. */
  async text(path: string, options?: RequestOptions): Promise<string> {
    const bytes = await readBytes(await this.stream(path, options), MAX_ANSWER_BYTES);
    return bytes.toString();
  }

  /** Any request, with its answer as it arrives. Close the stream unless you read it to its end. */
  async stream(path: string, options: RequestOptions = {}): Promise<ByteStream> {
    const { method = "GET", body, accept = "application/json", contentType = "application/json" } = options;
    if (!path.startsWith("/")) throw new TypeError(`The path "${path}" must start with a slash.`);
    const headers = { accept, ...impersonationHeaders(this.#impersonate ?? this.#transport.config.impersonate) };
    return this.#transport.send({
      method,
      path: withQuery(this.#prefix + path, options.query),
      headers: body === undefined ? headers : { ...headers, "content-type": contentType },
      body: body === undefined || typeof body === "string" ? body : await encodeBody(body),
      action: options.action ?? `${method} ${path}`,
      signal: options.signal,
      isWatch: Boolean(options.query?.watch),
      quietMs: options.quietMs,
      retry: options.retry ?? true,
      compress: options.compress ?? true,
      readStatus: options.readStatus,
      limitCredentialsWait: options.limitCredentialsWait,
    });
  }

  /** Ends every request and closes every connection. Informers on this client stop. */
  close(): Promise<void> {
    if (!this.#parent) this.#transport.close();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** A client for a kubeconfig's context, or for the cluster that this pod runs in. It makes no request yet. */
export async function connect(options: KubeconfigOptions & ClientOptions = {}): Promise<Client> {
  const config = await loadConfig(options);
  checkOptions(options, ["kubeconfig", "context", ...CLIENT_OPTIONS]);
  return new Client(config, options);
}
