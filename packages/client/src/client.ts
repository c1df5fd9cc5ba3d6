import { onAbort } from "./abort.ts";
import { fromClientNode, type KubeConfigLike } from "./config/client-node.ts";
import type { ClientConfig, Impersonation } from "./config/config.ts";
import { loadConfig, type KubeconfigOptions } from "./config/kubeconfig.ts";
import { Discovery } from "./discovery.ts";
import { parseJson } from "./errors.ts";
import { encodeBody } from "./exact-integers.ts";
import type { Kind } from "./kind.ts";
import { pathSegment, withQuery, type QueryParameters } from "./paths.ts";
import type { Write } from "./resource-options.ts";
import { Resource } from "./resource.ts";
import { readText, type ByteStream } from "./transport/byte-stream.ts";
import type { Protocol } from "./transport/connection-pool.ts";
import { impersonationHeaders, Transport, type RequestCount, type TransportOptions } from "./transport/transport.ts";
import type { KubeObject, Unstructured } from "./wire.ts";

/** Just under the longest string that V8 can hold. */
const MAX_ANSWER_BYTES = 500 << 20;

export interface ClientOptions extends TransportOptions {
  /** Closes the client. */
  readonly signal?: AbortSignal | undefined;
}

export interface RequestOptions {
  readonly method?: string | undefined;
  readonly query?: QueryParameters | undefined;
  /** A string is sent as it is, anything else as JSON. */
  readonly body?: unknown;
  readonly contentType?: string | undefined;
  readonly accept?: string | undefined;
  readonly signal?: AbortSignal | undefined;
  /** How long the server may send nothing. The default is 75 s. */
  readonly quietMs?: number | undefined;
  /** Whether to wait and repeat, up to ten times, when the server asks for that with Retry-After. The default is true. */
  readonly retry?: boolean | undefined;
  /** Fail if a credential plugin or callback takes longer than `deadLinkMs`. The default is to wait, as for a login. */
  readonly limitCredentialsWait?: boolean | undefined;
  /** What to call the request in an error: it completes "Cannot …". */
  readonly action?: string | undefined;
}

export interface Scope {
  /** Added to the server's URL, such as `/clusters/root`. */
  readonly path?: string | undefined;
  readonly impersonate?: Impersonation | undefined;
}

/** How a scoped client is made. */
class Derivation {
  readonly parent: Client;
  readonly scope: Scope;

  constructor(parent: Client, scope: Scope) {
    this.parent = parent;
    this.scope = scope;
  }
}

function configOf(source: KubeConfigLike | ClientConfig): ClientConfig {
  return "getCurrentCluster" in source ? fromClientNode(source) : source;
}

/** Talks to one API server. It connects at the first request; an idle one does not keep the process alive. */
export class Client implements AsyncDisposable {
  readonly #transport: Transport;
  readonly #parent: Client | undefined;
  readonly #prefix: string;
  readonly #impersonate: Impersonation | undefined;
  #discovery: Discovery | undefined;
  #writeListeners: Set<(write: Write, writer: Client) => void> | undefined;

  constructor(config: KubeConfigLike | ClientConfig, options: ClientOptions = {}) {
    if (config instanceof Derivation) {
      const { parent, scope } = config;
      const segments = (scope.path ?? "").split("/").filter(Boolean);
      this.#parent = parent;
      this.#transport = parent.#transport;
      this.#prefix = parent.#prefix + segments.map((each) => `/${pathSegment(each, "path segment")}`).join("");
      this.#impersonate = scope.impersonate ?? parent.#impersonate;
    } else {
      this.#transport = new Transport(configOf(config), options);
      this.#prefix = this.#transport.server.pathname.replace(/\/+$/, "");
      onAbort(
        this.closed,
        onAbort(options.signal, () => this.#transport.close()),
      );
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
    return (this.#discovery ??= new Discovery((path, signal, accept) =>
      this.request(path, { signal, accept, retry: false, quietMs: 35_000 }),
    ));
  }

  resource<T extends KubeObject = Unstructured>(type: Kind<T>): Resource<T> {
    return new Resource(this, type, (write) => this.#announce(write, this));
  }

  /** A client under a path prefix or as another user, on this one's connections. Closing it does nothing. */
  scoped(scope: Scope): Client {
    return new Client(new Derivation(this, scope) as never);
  }

  /** Takes new credentials, TLS or proxy settings for the same server. Open watches carry on. */
  configure(config: KubeConfigLike | ClientConfig): void {
    this.#transport.configure(configOf(config));
  }

  /** Hears of each write through `resource()` on this client and those scoped from it. Returns the way to stop. */
  onWrite(listener: (write: Write, writer: Client) => void): () => void {
    const listeners = (this.#writeListeners ??= new Set()).add(listener);
    return () => void listeners.delete(listener);
  }

  #announce(write: Write, writer: Client): void {
    this.#writeListeners?.forEach((listener) => listener(write, writer));
    if (this.#parent) this.#parent.#announce(write, writer);
  }

  /** The protocol that the server speaks. Connects if that is not known yet. */
  protocol({ signal }: { signal?: AbortSignal | undefined } = {}): Promise<Protocol> {
    return this.#transport.protocol(signal);
  }

  /** Any request, with a JSON answer. Put outside text into `path` through `pathSegment()`. */
  async request<T = unknown>(path: string, options?: RequestOptions): Promise<T> {
    return parseJson<T>(await this.text(path, options), `The answer to ${path}`);
  }

  /** Any request, with a text answer. */
  async text(path: string, options?: RequestOptions): Promise<string> {
    return readText(await this.stream(path, options), MAX_ANSWER_BYTES);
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
      quietMs: options.quietMs,
      retry: options.retry ?? true,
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
  return new Client(await loadConfig(options), options);
}
