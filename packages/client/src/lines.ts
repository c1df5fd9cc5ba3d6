import { KubeError } from "./errors.ts";

/** The most that one object may take on the wire. etcd's own limit is 1.5 MiB unless raised. */
export const MAX_OBJECT_BYTES = 64 << 20;

export function objectTooLarge(): KubeError {
  return new KubeError(
    "LIMIT_EXCEEDED",
    `The server sent an object larger than the limit of ${MAX_OBJECT_BYTES >> 20} MiB.`,
  );
}

/** Regroups the chunks of a watch at line ends. */
export class LineBuffer {
  #held: Buffer[] = [];
  #heldBytes = 0;

  /** Whether a line has begun and not ended. */
  get unfinished(): boolean {
    return this.#heldBytes > 0;
  }

  /** Takes chunks, and returns the pieces that make up all the lines that are now whole, newlines included. */
  push(chunks: readonly Buffer[]): Buffer[] {
    let whole: Buffer[] = [];
    const last = chunks.findLastIndex((chunk) => chunk.includes(10));
    let rest = chunks;
    if (last >= 0) {
      const chunk = chunks[last]!;
      const end = chunk.lastIndexOf(10) + 1;
      whole = [...this.#held, ...chunks.slice(0, last), end === chunk.length ? chunk : chunk.subarray(0, end)];
      rest = end === chunk.length ? chunks.slice(last + 1) : [chunk.subarray(end), ...chunks.slice(last + 1)];
      this.#held = [];
      this.#heldBytes = 0;
    }
    for (const chunk of rest) {
      // A copy, so that the caller may free its chunks.
      this.#held.push(Buffer.from(chunk));
      this.#heldBytes += chunk.length;
    }
    if (this.#heldBytes > MAX_OBJECT_BYTES) throw objectTooLarge();
    return whole;
  }
}
