import { KubeError, MAX_OBJECT_BYTES, objectTooLarge, type KubeObject } from "@kubeloom/client";
import type { ObjectDecoder } from "../json/object-decoder.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, INCOMPLETE, OPEN_ARRAY, OPEN_OBJECT } from "../json/scanner.ts";

/** An item cut by the end of a batch is decoded twice, so batches hold many. */
const BATCH_BYTES = 256 << 10;

/** Decodes one list response as it arrives. It holds no more than an unfinished item. */
export class ListBody {
  metadata: { readonly resourceVersion?: string; readonly continue?: string } | undefined;
  readonly #decoder: ObjectDecoder;
  #expecting: "start" | "member" | "first item" | "item" | "after member" | "nothing" = "start";
  #rest: Buffer = Buffer.alloc(0);

  constructor(decoder: ObjectDecoder) {
    this.#decoder = decoder;
  }

  /** How much to gather before the next `push`. It grows with an unfinished item, to keep a long one linear. */
  get wantedBytes(): number {
    return Math.max(BATCH_BYTES, Math.min(3 * this.#rest.length, MAX_OBJECT_BYTES - this.#rest.length + 1));
  }

  /** Returns the items that these chunks complete. */
  push(chunks: readonly Buffer[]): KubeObject[] {
    const decoder = this.#decoder;
    const items: KubeObject[] = [];
    let done = 0;
    decoder.load([this.#rest, ...chunks]);
    try {
      while (this.#expecting !== "nothing") {
        this.#step(items);
        done = decoder.at;
      }
      if (decoder.peek() !== 0 || decoder.at < decoder.end) decoder.fail();
      done = decoder.end;
    } catch (error) {
      if (error !== INCOMPLETE) throw error;
    }
    this.#rest = decoder.bytes.subarray(done, decoder.end);
    decoder.load([]);
    if (this.#rest.length > MAX_OBJECT_BYTES) throw objectTooLarge();
    return items;
  }

  /** Call at the end of the response. */
  finish(): void {
    if (this.#expecting !== "nothing") throw new KubeError("BAD_RESPONSE", "The list was cut off before its end.");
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
        if (key === "items" && decoder.take(OPEN_ARRAY)) {
          this.#expecting = "first item";
          break;
        }
        const value = decoder.value(undefined, 0);
        if (key === "metadata") this.metadata = value as ListBody["metadata"];
        if (key === "kind" && typeof value === "string") decoder.kind ??= value.replace(/List$/, "");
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
