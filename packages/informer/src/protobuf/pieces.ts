import { MAX_OBJECT_BYTES, objectTooLarge } from "@kubeloom/client/internal";
import { sizeOf } from "../size-of.ts";
import type { Decoder } from "./decoder.ts";

/** Feeds a decoder from a stream of pieces that each say how long they are. It keeps an unfinished one for later. */
export class Pieces {
  readonly #decoder: Decoder;
  #held: Buffer[] = [];
  #heldBytes = 0;
  #neededBytes = 0;

  constructor(decoder: Decoder) {
    this.#decoder = decoder;
  }

  /**
   * Calls `step` for one piece after another. It returns 0 when it has read one, or else how many bytes that takes,
   * without having changed anything. No reference to the chunks is kept.
   */
  push(chunks: readonly Buffer[], step: (available: number) => number): void {
    const decoder = this.#decoder;
    const bytes = this.#heldBytes + sizeOf(chunks);
    if (bytes < this.#neededBytes && chunks.length > 0) {
      this.#held.push(Buffer.concat(chunks));
      this.#heldBytes = bytes;
      return;
    }
    decoder.over([...this.#held, ...chunks], () => {
      let start = decoder.at;
      this.#neededBytes = 0;
      while (start < decoder.end && this.#neededBytes === 0) {
        this.#neededBytes = step(decoder.end - start);
        if (this.#neededBytes === 0) start = decoder.at;
      }
      if (this.#neededBytes > MAX_OBJECT_BYTES) throw objectTooLarge();
      this.#heldBytes = decoder.end - start;
      this.#held = this.#heldBytes > 0 ? [Buffer.from(decoder.bytes.subarray(start, decoder.end))] : [];
    });
  }
}
