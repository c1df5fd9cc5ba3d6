import { KubeError, type KubeObject } from "@kubeloom/client";
import { MAX_OBJECT_BYTES, objectTooLarge } from "@kubeloom/client/internal";
import { BATCH_BYTES, cutOff, type ListBody, type ListMetadata } from "../list-watch/bodies.ts";
import type { ObjectDecoder } from "./object-decoder.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, INCOMPLETE, OPEN_ARRAY, OPEN_OBJECT } from "./scanner.ts";

/** An item that is cut off is decoded twice, so one that may be is left for the next batch. */
const MARGIN_BYTES = 32 << 10;

/** Decodes one list response as it arrives. Between batches it holds little more than an unfinished item. */
export class JsonList implements ListBody {
  metadata: ListMetadata | undefined;
  readonly #decoder: ObjectDecoder;
  readonly #marginBytes: number;
  #expecting: "start" | "member" | "first item" | "item" | "after member" | "nothing" = "start";
  #hasItems = false;
  #rest: Buffer = Buffer.alloc(0);

  constructor(decoder: ObjectDecoder, marginBytes = MARGIN_BYTES) {
    this.#marginBytes = marginBytes;
    this.#decoder = decoder;
  }

  /** How much to gather before the next `push`. It grows with an unfinished item, to keep a long one linear. */
  get wantedBytes(): number {
    return Math.max(BATCH_BYTES, Math.min(3 * this.#rest.length, MAX_OBJECT_BYTES - this.#rest.length + 1));
  }

  push(chunks: readonly Buffer[]): KubeObject[] {
    return this.#decode(chunks, this.#marginBytes);
  }

  finish(): KubeObject[] {
    const items = this.#decode([], 0);
    if (this.#expecting !== "nothing") throw cutOff();
    // With no resourceVersion asked of it, any JSON would otherwise pass for an empty list, and empty the cache.
    if (!this.#hasItems && !this.metadata?.resourceVersion)
      throw new KubeError("BAD_RESPONSE", "The server's answer is not a list.");
    if (this.#rest.toString().trim()) throw new KubeError("BAD_RESPONSE", "The list goes on after its end.");
    return items;
  }

  #decode(chunks: readonly Buffer[], margin: number): KubeObject[] {
    const decoder = this.#decoder;
    const items: KubeObject[] = [];
    let done = 0;
    decoder.load([this.#rest, ...chunks]);
    try {
      while (done + margin < decoder.end && this.#expecting !== "nothing") {
        this.#step(items);
        // The next item is likely to be about as long as this one.
        if (margin > 0) margin = Math.max(margin, (decoder.at - done) * 1.25);
        done = decoder.at;
      }
    } catch (error) {
      if (error !== INCOMPLETE) throw error;
    }
    this.#rest = Buffer.from(decoder.bytes.subarray(done, decoder.end));
    decoder.load([]);
    if (this.#rest.length > MAX_OBJECT_BYTES) throw objectTooLarge();
    return items;
  }

  /** Reads one piece. It changes state only once the piece is whole, so that it can be run again on more input. */
  #step(items: KubeObject[]): void {
    const decoder = this.#decoder;
    switch (this.#expecting) {
      case "start":
        decoder.expect(OPEN_OBJECT);
        this.#expecting = "member";
        break;
      case "member": {
        const key = decoder.key();
        this.#hasItems ||= key === "items";
        if (key === "items" && decoder.take(OPEN_ARRAY)) {
          this.#expecting = "first item";
          break;
        }
        const value = decoder.value(undefined, 0);
        if (key === "metadata") this.metadata = value as ListMetadata;
        if (key === "kind" && typeof value === "string") decoder.shape.kind ??= value.replace(/List$/, "");
        this.#expecting = "after member";
        break;
      }
      case "first item":
      case "item":
        if (this.#expecting === "item" ? decoder.more(CLOSE_ARRAY) : !decoder.take(CLOSE_ARRAY)) {
          items.push(decoder.object());
          this.#expecting = "item";
        } else {
          this.#expecting = "after member";
        }
        break;
      default:
        this.#expecting = decoder.more(CLOSE_OBJECT) ? "member" : "nothing";
    }
  }
}
