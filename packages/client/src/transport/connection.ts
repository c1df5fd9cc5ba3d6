import type { OutgoingHttpHeaders } from "node:http";
import { KubeError, messageOf } from "../errors.ts";
import type { IncomingResponse } from "./byte-stream.ts";

export interface Outgoing {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
}

/** One socket to the server. While it carries no request, it does not keep the process alive. */
export interface Connection {
  readonly hasRoom: boolean;
  send(request: Outgoing, response: IncomingResponse): void;
  /** Takes no more requests, and closes after the open ones. */
  retire(): void;
  destroy(error: Error): void;
}

export class ConnectionLost extends KubeError {
  /** The server says that it did not act on the request. */
  readonly refused: boolean;

  constructor(host: string, cause: unknown, refused = false) {
    super("CONNECTION_FAILED", `Lost the connection to ${host}: ${messageOf(cause)}`, { cause });
    this.refused = refused;
  }
}
