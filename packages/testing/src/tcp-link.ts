import { connect, type Socket } from "node:net";

/** One client connection and its twin to the server, with the bytes between them under our control. */
export class TcpLink {
  readonly #client: Socket;
  readonly #server: Socket;
  #silent = false;

  constructor(client: Socket, port: number, latencyMs: () => number, onClose: () => void) {
    this.#client = client.setNoDelay();
    this.#server = connect({ port, host: "127.0.0.1", noDelay: true });
    this.#forward(this.#client, this.#server, latencyMs);
    this.#forward(this.#server, this.#client, latencyMs);
    client.on("close", () => {
      this.#server.destroy();
      onClose();
    });
  }

  #forward(from: Socket, to: Socket, latencyMs: () => number): void {
    const later = (step: () => void): void => {
      if (this.#silent) return;
      if (latencyMs() > 0) setTimeout(step, latencyMs());
      else step();
    };
    const pass = (chunk: Buffer): void => {
      const hasRoom = to.write(chunk);
      if (!hasRoom) from.pause();
    };
    from.on("data", (chunk: Buffer) => later(() => pass(chunk)));
    to.on("drain", () => from.resume());
    from.on("close", () => later(() => to.end()));
    from.on("error", () => {});
  }

  /** From now on, drops everything in both directions, a close included. */
  silence(): void {
    this.#silent = true;
  }

  reset(): void {
    if (this.#client.writableEnded) this.#client.destroy();
    else this.#client.resetAndDestroy();
  }
}
