import { once } from "node:events";
import { KubeError } from "../errors.ts";
import { IncomingResponse, type ByteStream } from "./byte-stream.ts";
import { freeChunks } from "./free-chunks.ts";

const CHUNK_BYTES = 256 << 10;

class InflatedResponse extends IncomingResponse {
  /** zlib has no more use for a buffer that it has filled. */
  override free(chunks: readonly Buffer[]): void {
    freeChunks(chunks, true);
  }
}

/** The same response, inflated at the pace of its reader. */
export function gunzipped(compressed: ByteStream, signal: AbortSignal | undefined): ByteStream {
  const gunzip = process.getBuiltinModule("node:zlib").createGunzip({ chunkSize: CHUNK_BYTES });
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
    let chunks = await compressed.read(batch);
    while (chunks) {
      if (plain.settled) return;
      const isFlowing = chunks.length > 0;
      if (isFlowing && !gunzip.write(Buffer.concat(chunks))) await once(gunzip, "drain");
      chunks = await compressed.read(isFlowing ? batch : undefined);
    }
    gunzip.end();
  };
  feed().catch((error: unknown) => plain.fail(error));
  return plain;
}
