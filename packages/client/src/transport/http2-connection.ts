import { connect, constants, type ClientHttp2Session, type Settings } from "node:http2";
import type { Socket } from "node:net";
import { KubeError } from "../errors.ts";
import type { IncomingResponse } from "./byte-stream.ts";
import { ConnectionLost, type Connection, type Outgoing } from "./connection.ts";
import type { Route } from "./dial.ts";
import { Watchdog } from "./watchdog.ts";

// Node's default windows of 64 kB would hold a 50 ms link to about 1 MB/s.
const STREAM_WINDOW = 4 << 20;
const CONNECTION_WINDOW = 16 << 20;
/** Assumed until the server's settings come. It is kube-apiserver's own default. */
const ASSUMED_MAX_STREAMS = 100;

export class Http2Connection implements Connection {
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  readonly #host: string;
  readonly #open = new Set<IncomingResponse>();
  readonly #watchdog: Watchdog;
  #maxStreams = ASSUMED_MAX_STREAMS;
  #retired = false;

  constructor(socket: Socket, { server, deadLinkMs }: Route, onClose: () => void) {
    this.#socket = socket;
    this.#host = server.host;
    const session = (this.#session = connect(server.origin, {
      createConnection: () => socket,
      settings: { initialWindowSize: STREAM_WINDOW, enablePush: false },
      // In MB. Node counts unsent request bodies against it, and resets streams past it.
      maxSessionMemory: 1024,
    }));
    const lose = (cause: unknown): void => this.destroy(new ConnectionLost(server.host, cause));
    this.#watchdog = new Watchdog(
      deadLinkMs,
      () => this.destroy(new KubeError("TIMEOUT", `The link to ${server.host} is dead: a ping went unanswered.`)),
      () => {
        if (this.#open.size === 0) return this.retire();
        if (session.destroyed) return;
        const answered = (error: Error | null): unknown => error ?? this.#watchdog.feed();
        // After a GOAWAY, Node sends no pings. Settings are acknowledged just as well.
        if (session.closed) session.settings({ enablePush: false }, answered);
        else session.ping(answered);
      },
    );
    session.on("connect", () => {
      if (!session.destroyed) session.setLocalWindowSize(CONNECTION_WINDOW);
    });
    session.on("remoteSettings", ({ maxConcurrentStreams }: Settings) => {
      this.#maxStreams = Math.max(1, maxConcurrentStreams ?? ASSUMED_MAX_STREAMS);
    });
    session.on("goaway", () => this.retire());
    session.on("error", lose);
    socket.on("close", () => {
      lose("it was closed");
      onClose();
    });
    session.unref();
  }

  get hasRoom(): boolean {
    return !this.#retired && !this.#session.closed && !this.#session.destroyed && this.#open.size < this.#maxStreams;
  }

  send({ method, path, headers, body }: Outgoing, response: IncomingResponse): void {
    const stream = this.#session.request(
      { ":method": method, ":path": path, ...headers },
      { endStream: body === undefined },
    );
    if (this.#open.add(response).size === 1) this.#session.ref();
    response.flow = {
      pause: () => stream.pause(),
      resume: () => stream.resume(),
      cancel: () => stream.destroyed || stream.resume().close(constants.NGHTTP2_CANCEL),
    };
    const lose = (cause: unknown): void =>
      response.fail(new ConnectionLost(this.#host, cause, stream.rstCode === constants.NGHTTP2_REFUSED_STREAM));
    stream.on("response", (head) => {
      this.#watchdog.feed();
      response.start(head[":status"] ?? 0, head);
    });
    stream.on("data", (chunk: Buffer) => {
      this.#watchdog.feed();
      response.push(chunk);
    });
    stream.on("error", lose);
    // Node also ends a stream that was cut off. Only its reset code tells the two apart.
    stream.on("end", () => {
      if (response.statusCode && !stream.rstCode && !this.#session.destroyed) response.end();
    });
    stream.on("close", () => {
      if (!response.settled) lose("the response was cut off");
      this.#open.delete(response);
      if (this.#open.size > 0) return;
      this.#session.unref();
      if (this.#retired) this.retire();
    });
    if (body !== undefined) stream.end(body);
  }

  retire(): void {
    this.#retired = true;
    if (this.#open.size === 0) this.destroy(new ConnectionLost(this.#host, "it was retired"));
  }

  destroy(error: Error): void {
    this.#retired = true;
    this.#watchdog.stop();
    for (const response of this.#open) response.fail(error);
    this.#session.destroy();
    // The session alone would wait for a dead peer to take its goodbye.
    this.#socket.destroy();
  }
}
