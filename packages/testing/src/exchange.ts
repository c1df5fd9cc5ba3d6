import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import type { Http2ServerRequest, Http2ServerResponse } from "node:http2";
import { request, type Agent } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";

/** A request as the proxy saw it. */
export interface ProxiedRequest {
  readonly method: string;
  /** The path without its query, still percent-encoded. */
  readonly path: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly isWatch: boolean;
  /** When it came, by `performance.now()`. */
  readonly at: number;
}

export interface ForwardOptions {
  /** Changes each chunk of the answer, or drops it by returning "". */
  readonly rewrite?: (chunk: Buffer) => Buffer | string;
  /** Resets the connection once this many bytes of the answer have been passed on. */
  readonly resetAfterBytes?: number;
}

export interface Upstream {
  readonly url: string;
  readonly agent: Agent;
  watchDelayMs(): number;
  reset(): void;
}

const HOP_BY_HOP = new Set(["connection", "keep-alive", "transfer-encoding", "host"]);

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => name[0] !== ":" && !HOP_BY_HOP.has(name)));
}

/** One request through the proxy, to forward or to answer in the server's place. */
export class Exchange implements ProxiedRequest {
  readonly method: string;
  readonly path: string;
  /** Changes to it reach the server. */
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly isWatch: boolean;
  readonly at = performance.now();
  readonly response: Http2ServerResponse;
  readonly #incoming: Http2ServerRequest;
  readonly #upstream: Upstream;

  constructor(incoming: Http2ServerRequest, response: Http2ServerResponse, upstream: Upstream) {
    const [path = "", query] = incoming.url.split("?");
    this.method = incoming.method;
    this.path = path;
    this.query = new URLSearchParams(query);
    this.headers = endToEnd(incoming.headers);
    this.isWatch = ["true", "1"].includes(this.query.get("watch") ?? "");
    this.response = response.on("error", () => {});
    this.#incoming = incoming.on("error", () => {});
    this.#upstream = upstream;
  }

  /** Answers with a Kubernetes Status: as the HTTP status, or with `inStream` as an ERROR event under a 200. */
  fail(code: number, options: { reason?: string; retryAfterSeconds?: number; inStream?: boolean } = {}): void {
    const { reason, retryAfterSeconds, inStream } = options;
    const details = { retryAfterSeconds };
    const status = { kind: "Status", apiVersion: "v1", status: "Failure", message: "injected", reason, details, code };
    if (retryAfterSeconds !== undefined && !inStream) this.response.setHeader("retry-after", retryAfterSeconds);
    this.response.writeHead(inStream ? 200 : code, { "content-type": "application/json" });
    this.response.end(`${JSON.stringify(inStream ? { type: "ERROR", object: status } : status)}\n`);
  }

  /** Passes the request to the server, and its answer back. */
  forward(options: ForwardOptions = {}): void {
    const { url, agent } = this.#upstream;
    const path = this.query.size > 0 ? `${this.path}?${this.query.toString()}` : this.path;
    // HTTP/2 needs no length, and Node frames the body of a DELETE only when told to.
    const framed = this.method === "GET" || "content-length" in this.headers;
    const headers = framed ? this.headers : { ...this.headers, "transfer-encoding": "chunked" };
    // What is rewritten or cut must not be compressed.
    if (options.rewrite || options.resetAfterBytes !== undefined) delete headers["accept-encoding"];
    const outgoing = request(url, { path, method: this.method, headers, agent });
    const broken = (): void => {
      if (!this.response.writableEnded) this.response.destroy(new Error("upstream failed"));
    };
    this.response.on("close", () => outgoing.destroy());
    outgoing.on("error", broken);
    outgoing.on("response", (answer) => void this.#relay(answer, options).catch(broken));
    this.#incoming.pipe(outgoing);
  }

  async #relay(answer: IncomingMessage, { rewrite, resetAfterBytes = Infinity }: ForwardOptions): Promise<void> {
    const { response } = this;
    const headers = endToEnd(answer.headers);
    if (rewrite) delete headers["content-length"];
    response.writeHead(answer.statusCode ?? 502, headers);
    // Over HTTP/1.1 this sends the headers, which a quiet watch would otherwise hold back.
    response.write("");
    let left = resetAfterBytes;
    /** Resolves when the last delayed chunk has been written. Later chunks wait for it, to stay in order. */
    let delayed = Promise.resolve();
    const write = (chunk: Buffer): boolean => response.writableEnded || response.write(chunk);
    for await (const received of answer as AsyncIterable<Buffer>) {
      const chunk = rewrite ? Buffer.from(rewrite(received)) : received;
      if (chunk.length >= left) {
        write(chunk.subarray(0, left));
        await sleep(20);
        return this.#upstream.reset();
      }
      left -= chunk.length;
      const delayMs = this.isWatch ? this.#upstream.watchDelayMs() : 0;
      if (delayMs > 0) {
        delayed = Promise.all([delayed, sleep(delayMs, undefined, { ref: false })]).then(() => void write(chunk));
      } else {
        await delayed;
        const hasRoom = write(chunk);
        if (!hasRoom) await once(response, "drain");
      }
    }
    await delayed;
    response.end();
  }
}
