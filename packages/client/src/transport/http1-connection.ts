import type { Socket } from "node:net";
import type { IncomingResponse } from "./byte-stream.ts";
import { ConnectionLost, type Connection, type Outgoing } from "./connection.ts";
import type { Route } from "./dial.ts";
import { http } from "./node-http.ts";

/** Below the 5 s after which many servers close an idle connection, so that a request does not race that close. */
const IDLE_MS = 4000;

/** For servers that offer nothing else: one request at a time, and no pings. */
export class Http1Connection implements Connection {
  readonly #socket: Socket;
  readonly #host: string;
  /** Holds this one socket between requests. */
  readonly #agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  #open: IncomingResponse | undefined;
  #idle: NodeJS.Timeout | undefined;
  #retired = false;

  constructor(socket: Socket, { server }: Route, onClose: () => void) {
    this.#socket = socket;
    this.#host = server.host;
    this.#agent.createConnection = () => socket;
    socket.on("close", () => {
      clearTimeout(this.#idle);
      onClose();
    });
    socket.on("free", () => this.#rest());
    this.#rest();
  }

  #rest(): void {
    this.#open = undefined;
    this.#socket.unref();
    if (this.#retired) this.retire();
    else this.#idle = setTimeout(() => this.retire(), IDLE_MS).unref();
  }

  get hasRoom(): boolean {
    return !this.#retired && !this.#open && this.#socket.writable;
  }

  send({ method, path, headers, body }: Outgoing, response: IncomingResponse): void {
    const outgoing = http.request({ agent: this.#agent, method, path, headers: { host: this.#host, ...headers } });
    clearTimeout(this.#idle);
    this.#open = response;
    this.#socket.ref();
    const lose = (cause: unknown): void => response.fail(new ConnectionLost(this.#host, cause));
    const cancel = (): void => void this.#socket.destroy();
    response.flow = { pause() {}, resume() {}, cancel };
    outgoing.on("error", lose);
    outgoing.on("upgrade", () => lose("the server switched protocols (HTTP 101), which was not asked for"));
    outgoing.on("response", (incoming) => {
      response.flow = { pause: () => incoming.pause(), resume: () => incoming.resume(), cancel };
      incoming.on("data", (chunk: Buffer) => response.push(chunk));
      incoming.on("end", () => response.end());
      incoming.on("error", lose);
      response.start(incoming.statusCode ?? 0, incoming.headers);
    });
    outgoing.end(body);
  }

  retire(): void {
    this.#retired = true;
    if (!this.#open) this.#socket.destroy();
  }

  destroy(error: Error): void {
    this.#open?.fail(error);
    this.#socket.destroy();
  }
}
