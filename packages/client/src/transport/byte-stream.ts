import type { IncomingHttpHeaders } from "node:http";
import { onAbort } from "../abort.ts";
import { KubeError } from "../errors.ts";
import { freeChunks } from "./free-chunks.ts";
import { Watchdog } from "./watchdog.ts";

/** Past this much unread data, the server is made to wait. */
const HIGH_WATER_BYTES = 1 << 20;

interface ReadOptions {
  readonly minBytes?: number | undefined;
  /** Chunks past this much are left for the next read. */
  readonly maxBytes?: number | undefined;
  readonly maxWaitMs?: number | undefined;
}

/** A response as it arrives. */
export interface ByteStream extends Disposable {
  readonly statusCode: number;
  readonly headers: IncomingHttpHeaders;
  /**
   * All the chunks that have come since the last call, or undefined after a clean end. It waits until there are
   * `minBytes`, or until `maxWaitMs` has passed, and always gives the event loop a turn. What came before a failure
   * is returned first.
   */
  read(options?: ReadOptions): Promise<Buffer[] | undefined>;
  /** Says that the chunks of one read are no longer used. They may be emptied, to free their memory at once. */
  free(chunks: readonly Buffer[]): void;
  close(): void;
}

/** The protocol's side of a response. */
export interface Flow {
  pause(): void;
  resume(): void;
  cancel(): void;
}

/** Fed by a connection, read by the caller. It fails when the signal aborts or the server stays silent too long. */
export class IncomingResponse implements ByteStream {
  statusCode = 0;
  headers: IncomingHttpHeaders = {};
  flow: Flow | undefined;
  /** Resolves at the headers, or at a failure before them. */
  readonly begun: Promise<void>;

  #begin!: () => void;
  readonly #watchdog: Watchdog;
  readonly #unlisten: (() => void) | undefined;
  #chunks: Buffer[] = [];
  #bytes = 0;
  #wanted = 0;
  #wake: (() => void) | undefined;
  #outcome: { error?: unknown } | undefined;

  constructor(quietMs: number, signal: AbortSignal | undefined) {
    this.begun = new Promise((resolve) => (this.#begin = resolve));
    this.#watchdog = new Watchdog(quietMs, () => {
      // Silence that our own pause caused is not the server's.
      if (this.#full()) this.#watchdog.feed();
      else this.fail(new KubeError("TIMEOUT", `The server sent nothing for ${Math.round(quietMs / 1000)} s.`));
    });
    this.#unlisten = onAbort(signal, () => {
      this.#chunks = [];
      this.fail(signal?.reason);
    });
  }

  get settled(): boolean {
    return this.#outcome !== undefined;
  }

  get failure(): { error?: unknown } | undefined {
    return this.#outcome && "error" in this.#outcome ? this.#outcome : undefined;
  }

  #full(): boolean {
    return this.#bytes >= Math.max(HIGH_WATER_BYTES, this.#wanted);
  }

  start(statusCode: number, headers: IncomingHttpHeaders): void {
    this.statusCode = statusCode;
    this.headers = headers;
    this.#watchdog.feed();
    this.#begin();
  }

  push(chunk: Buffer): void {
    if (this.#outcome) return;
    this.#watchdog.feed();
    this.#chunks.push(chunk);
    this.#bytes += chunk.length;
    if (this.#full()) this.flow?.pause();
    if (this.#bytes >= this.#wanted) this.#wake?.();
  }

  end(): void {
    this.#finish({});
  }

  fail(error: unknown): void {
    if (this.#finish({ error })) this.flow?.cancel();
  }

  #finish(outcome: { error?: unknown }): boolean {
    if (this.#outcome) return false;
    this.#outcome = outcome;
    this.#watchdog.stop();
    this.#unlisten?.();
    this.#begin();
    this.#wake?.();
    return true;
  }

  async read({ minBytes = 1, maxBytes = Infinity, maxWaitMs }: ReadOptions = {}): Promise<Buffer[] | undefined> {
    this.#wanted = minBytes;
    if (!this.#outcome || this.#chunks.length > 0) {
      await new Promise((resolve) => {
        // The wait for the check phase gathers all that this turn of the event loop has read.
        const wake = (): void => {
          this.#wake = undefined;
          clearTimeout(timer);
          setImmediate(resolve, undefined);
        };
        const timer = maxWaitMs === undefined ? undefined : setTimeout(wake, maxWaitMs);
        if (this.#outcome || this.#bytes >= minBytes) return wake();
        this.#wake = wake;
        this.flow?.resume();
      });
    }
    if (this.#full()) this.#watchdog.feed();
    const chunks = this.#take(maxBytes);
    if (chunks.length > 0 || !this.#outcome) return chunks;
    if (this.failure) throw this.failure.error;
    return undefined;
  }

  #take(maxBytes: number): Buffer[] {
    let count = 0;
    let bytes = 0;
    while (count < this.#chunks.length && bytes < maxBytes) bytes += this.#chunks[count++]!.length;
    this.#bytes -= bytes;
    return this.#chunks.splice(0, count);
  }

  free(chunks: readonly Buffer[]): void {
    freeChunks(chunks, false);
  }

  close(): void {
    if (!this.#outcome) this.fail(new KubeError("CLOSED", "The response was closed."));
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** Reads a whole body. */
export async function readBytes(stream: ByteStream, maxBytes: number): Promise<Buffer> {
  const all: Buffer[] = [];
  let bytes = 0;
  const batch = { minBytes: Math.min(maxBytes + 1, HIGH_WATER_BYTES) };
  for (let chunks = await stream.read(batch); chunks; chunks = await stream.read(batch)) {
    for (const chunk of chunks) {
      all.push(chunk);
      bytes += chunk.length;
    }
    if (bytes > maxBytes) {
      stream.close();
      throw new KubeError("LIMIT_EXCEEDED", `The server's answer is longer than the limit of ${maxBytes >> 20} MiB.`);
    }
  }
  return Buffer.concat(all);
}
