import { createSecureServer } from "node:http2";
import { Agent, createServer as createHttpsServer } from "node:https";
import { createServer, type Server } from "node:net";
import type { Certificate } from "./certificates.ts";
import { Exchange, type ProxiedRequest, type Upstream } from "./exchange.ts";
import type { Access } from "./kubeconfig.ts";
import { listenOnLoopback } from "./process.ts";
import { TcpLink } from "./tcp-link.ts";

export interface FaultProxyOptions {
  /** The token in the proxy's kubeconfig. The default is the administrator's. */
  readonly token?: string;
  /** Offer HTTP/1.1 only, as some load balancers do. */
  readonly http1?: boolean;
}

interface Rule {
  readonly matches: (request: ProxiedRequest) => boolean;
  readonly handle: (exchange: Exchange) => void;
  left: number;
}

/** Stands between a client and a real API server, and breaks things on request: at the TCP level, or per request. */
export class FaultProxy implements Access, AsyncDisposable {
  url = "";
  /** The path of a kubeconfig that leads through this proxy. */
  kubeconfig = "";
  readonly ca: string;
  readonly token: string;
  /** Every request so far. Empty it to count from now. */
  readonly requests: ProxiedRequest[] = [];
  /** Added to each direction of every connection. */
  latencyMs = 0;
  /** Added to watch events only. */
  watchDelayMs = 0;

  readonly #links = new Set<TcpLink>();
  readonly #watches = new Set<Exchange>();
  readonly #rules = new Set<Rule>();
  readonly #servers: Server[] = [];
  readonly #upstream: Upstream;
  #mode: "open" | "refusing" | "silent" = "open";

  private constructor(target: Access, token: string) {
    this.ca = target.ca;
    this.token = token;
    this.#upstream = {
      url: target.url,
      agent: new Agent({ ca: target.ca, keepAlive: true }),
      watchDelayMs: () => this.watchDelayMs,
      reset: () => this.reset(),
    };
  }

  /** @internal Use `cluster.proxy()`. */
  static async start(
    target: Access,
    certificate: Certificate,
    kubeconfigFor: (access: Access) => Promise<string>,
    { token = target.token, http1 = false }: FaultProxyOptions,
  ): Promise<FaultProxy> {
    const proxy = new FaultProxy(target, token);
    const http: Server = http1
      ? createHttpsServer({ ...certificate, requestTimeout: 0 })
      : createSecureServer({ ...certificate, allowHTTP1: true, settings: { maxConcurrentStreams: 100 } });
    // Node's HTTP/1.1 request and response offer all that an exchange uses of the HTTP/2 ones.
    http.on("request", (...[incoming, response]: ConstructorParameters<typeof Exchange>) =>
      proxy.#serve(new Exchange(incoming, response, proxy.#upstream)),
    );
    const httpPort = await listenOnLoopback(http);
    const tcp = createServer((socket) => {
      const link: TcpLink = new TcpLink(
        socket,
        httpPort,
        () => proxy.latencyMs,
        () => proxy.#links.delete(link),
      );
      proxy.#links.add(link);
      if (proxy.#mode === "refusing") link.reset();
      if (proxy.#mode === "silent") link.silence();
    });
    proxy.#servers.push(tcp, http);
    proxy.url = `https://127.0.0.1:${await listenOnLoopback(tcp)}`;
    proxy.kubeconfig = await kubeconfigFor(proxy);
    return proxy;
  }

  #serve(exchange: Exchange): void {
    const { method, path, headers, isWatch, at } = exchange;
    this.requests.push({ method, path, query: new URLSearchParams(exchange.query), headers, isWatch, at });
    if (isWatch) {
      this.#watches.add(exchange);
      exchange.response.on("close", () => this.#watches.delete(exchange));
    }
    const rule = [...this.#rules].find(({ matches }) => matches(exchange));
    if (!rule) return exchange.forward();
    rule.left--;
    if (rule.left === 0) this.#rules.delete(rule);
    rule.handle(exchange);
  }

  /** Connections open now. */
  get connections(): number {
    return this.#links.size;
  }

  /** Watches open now. */
  get watches(): readonly ProxiedRequest[] {
    return [...this.#watches];
  }

  /**
   * Hands matching requests to `handle`, which forwards them, fails them, or does nothing so that they hang.
   * Returns the way to remove the rule.
   */
  intercept(
    matches: (request: ProxiedRequest) => boolean,
    handle: (exchange: Exchange) => void,
    { times = Infinity }: { times?: number } = {},
  ): () => void {
    const rule = { matches, handle, left: times };
    this.#rules.add(rule);
    return () => void this.#rules.delete(rule);
  }

  /** Resets every open connection. New ones work. */
  reset(): void {
    for (const link of this.#links) link.reset();
  }

  /** Resets every connection, new ones too, until `heal()`. */
  refuse(): void {
    this.#mode = "refusing";
    this.reset();
  }

  /** Drops all bytes and sends no FIN. Open connections stay dead for good; new ones work again after `heal()`. */
  silence(): void {
    this.#mode = "silent";
    for (const link of this.#links) link.silence();
  }

  /** Ends every watch cleanly, as a server does at its timeout. */
  closeWatches(): void {
    for (const exchange of this.#watches) exchange.response.end();
    this.#watches.clear();
  }

  /** Removes all faults, rules and delays. */
  heal(): void {
    this.#mode = "open";
    this.#rules.clear();
    this.latencyMs = 0;
    this.watchDelayMs = 0;
  }

  async stop(): Promise<void> {
    this.refuse();
    this.#upstream.agent.destroy();
    await Promise.all(this.#servers.splice(0).map((server) => new Promise((resolve) => server.close(resolve))));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
