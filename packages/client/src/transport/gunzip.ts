import { once } from "node:events";
import { createGunzip } from "node:zlib";
import { KubeError } from "../errors.ts";
import { IncomingResponse, type ByteStream, type ReadOptions } from "./byte-stream.ts";

const CHUNK_BYTES = 256 << 10;

/** Left to the collector, zlib's output would cost a full collection for every few dozen megabytes. */
class InflatedResponse extends IncomingResponse {
  /** The buffers behind the chunks handed out so far. zlib may still be filling the last. */
  readonly #handedOut: ArrayBuffer[] = [];

  override async read(options?: ReadOptions): Promise<Buffer[] | undefined> {
    const spent = this.#handedOut.splice(0, this.#handedOut.length - 1);
    if (options?.recycle) for (const buffer of spent) buffer.transfer(0);
    const chunks = await super.read(options);
    for (const { buffer } of chunks ?? [])
      if (buffer !== this.#handedOut.at(-1)) this.#handedOut.push(buffer as ArrayBuffer);
    return chunks;
  }
}

/** The same response, inflated at the pace of its reader. */
export function gunzipped(compressed: ByteStream, signal: AbortSignal | undefined): ByteStream {
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  // Silence is for the compressed response to notice.
  const plain = new InflatedResponse(Infinity, signal);
  plain.start(compressed.statusCode, compressed.headers);
  plain.flow = {
    pause: () => gunzip.pause(),
    resume: () => gunzip.resume(),
    cancel() {
      compressed.close();
      gunzip.destroy(new Error("cancelled"));
    },
  };
  gunzip.on("data", (chunk: Buffer) => plain.push(chunk));
  gunzip.on("end", () => plain.end());
  gunzip.on("error", (cause) =>
    plain.fail(new KubeError("BAD_RESPONSE", "The server's answer is not valid gzip.", { cause })),
  );

  const feed = async (): Promise<void> => {
    // While data flows, it is gathered into batches. When it stops, the next byte ends the wait.
    const batch = { minBytes: CHUNK_BYTES / 4, maxWaitMs: 20 };
    for (let chunks, flowing = true; (chunks = await compressed.read(flowing ? batch : undefined));) {
      if (plain.settled) return;
      flowing = chunks.length > 0;
      if (flowing && !gunzip.write(Buffer.concat(chunks))) await once(gunzip, "drain");
    }
    gunzip.end();
  };
  feed().catch((error: unknown) => plain.fail(error));
  return plain;
}
