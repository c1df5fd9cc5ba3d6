import type { TLSSocket } from "node:tls";
import type { Credentials } from "../auth/authenticator.ts";
import { SharedWork } from "../shared-work.ts";
import type { Connection } from "./connection.ts";
import { dial, type Route } from "./dial.ts";
import { Http1Connection } from "./http1-connection.ts";
import { Http2Connection } from "./http2-connection.ts";

export type Protocol = "h2" | "http/1.1";

/** Connections to one server, opened as the open ones fill up. */
export class ConnectionPool {
  /** What the server chose last. */
  protocol: Protocol | undefined;
  #route: Route;
  readonly #closed: AbortSignal;
  readonly #connections = new Set<Connection>();
  #dialling: SharedWork<void> | undefined;
  /** What the usable connections were made with. */
  #identity: Credentials | undefined;

  constructor(route: Route, closed: AbortSignal) {
    this.#route = route;
    this.#closed = closed;
    closed.addEventListener("abort", () => {
      for (const connection of this.#connections) connection.destroy(closed.reason as Error);
    });
  }

  /** Open requests carry on where they are. New ones get new connections. */
  renew(route = this.#route): void {
    this.#route = route;
    this.#identity = undefined;
    this.#dialling = undefined;
    for (const connection of this.#connections) connection.retire();
  }

  /** Calls `use` with a connection that has room, in the same tick as it is found. */
  async withConnection(
    credentials: Credentials,
    signal: AbortSignal | undefined,
    use: (connection: Connection) => void,
  ): Promise<void> {
    const known = this.#identity;
    if (known && (known.ca !== credentials.ca || known.cert !== credentials.cert || known.key !== credentials.key)) {
      this.renew();
    }
    for (;;) {
      this.#closed.throwIfAborted();
      signal?.throwIfAborted();
      for (const connection of this.#connections) if (connection.hasRoom) return use(connection);
      const identity = (this.#identity ??= credentials);
      // One HTTP/2 connection serves all who wait for it; over HTTP/1.1 each needs its own.
      if (!this.#dialling || this.#dialling.over || this.protocol === "http/1.1")
        this.#dialling = new SharedWork((unwanted) => this.#open(identity, unwanted));
      await this.#dialling.wait(signal);
    }
  }

  async #open(identity: Credentials, unwanted: AbortSignal): Promise<void> {
    const route = this.#route;
    const socket = await dial(route, identity, AbortSignal.any([this.#closed, unwanted]));
    if (identity !== this.#identity || this.#closed.aborted) return void socket.destroy();
    this.protocol = (socket as Partial<TLSSocket>).alpnProtocol === "h2" ? "h2" : "http/1.1";
    const Made = this.protocol === "h2" ? Http2Connection : Http1Connection;
    const connection: Connection = new Made(socket, route, () => this.#connections.delete(connection));
    this.#connections.add(connection);
  }
}
