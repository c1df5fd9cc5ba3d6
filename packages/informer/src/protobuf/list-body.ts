import { KubeError, type KubeObject } from "@kubeloom/client";
import { BATCH_BYTES, cutOff, type ListBody, type ListMetadata } from "../list-watch/bodies.ts";
import type { ObjectDecoder } from "./object-decoder.ts";
import { Pieces } from "./pieces.ts";
import type { Message } from "./plan.ts";
import { DELIMITED } from "./reader.ts";
import { Unreadable } from "./unreadable.ts";

const METADATA_TAG = 1 * 8 + DELIMITED;
const ITEM_TAG = 2 * 8 + DELIMITED;
/** More than an envelope takes before its content, or an item before its. */
const ENVELOPE_BYTES = 512;
const ITEM_HEADER_BYTES = 11;

/** Decodes one protobuf list as it arrives. Between batches it holds no more than an unfinished item. */
export class ProtobufList implements ListBody {
  readonly wantedBytes = BATCH_BYTES;
  metadata: ListMetadata | undefined;
  readonly #decoder: ObjectDecoder;
  readonly #pieces: Pieces;
  /** Of the items. Known once the envelope has been read. */
  #plan: Message | undefined;
  /** How much of the envelope's content is still to be read. */
  #left = 0;
  #hasEnded = false;

  constructor(decoder: ObjectDecoder) {
    this.#decoder = decoder;
    this.#pieces = new Pieces(decoder);
  }

  push(chunks: readonly Buffer[]): KubeObject[] {
    const items: KubeObject[] = [];
    this.#pieces.push(chunks, (available) => this.#step(available, items));
    return items;
  }

  finish(): KubeObject[] {
    this.#hasEnded = true;
    const items = this.push([]);
    if (!this.#plan || this.#left > 0) throw cutOff();
    if (!this.metadata) throw new KubeError("BAD_RESPONSE", "The server's answer is not a list.");
    return items;
  }

  #step(available: number, items: KubeObject[]): number {
    const decoder = this.#decoder;
    if (!this.#plan) return available < ENVELOPE_BYTES && !this.#hasEnded ? ENVELOPE_BYTES : this.#open();
    if (this.#left === 0) {
      // What follows the content is two empty fields of the envelope.
      decoder.at = decoder.end;
      return 0;
    }
    const headerBytes = Math.min(ITEM_HEADER_BYTES, this.#left);
    if (available < headerBytes) return headerBytes;
    const start = decoder.at;
    const tag = decoder.varint();
    if (tag !== METADATA_TAG && tag !== ITEM_TAG) throw new Unreadable("a list with more than metadata and items");
    const end = decoder.endOfValue(start + this.#left);
    if (end > decoder.end) return end - start;
    if (tag === ITEM_TAG) items.push(decoder.object(this.#plan, end));
    else this.metadata = decoder.listMetadata(end);
    this.#left -= end - start;
    return 0;
  }

  #open(): number {
    const { apiVersion, kind, length } = this.#decoder.envelope(this.#decoder.end);
    if (!kind.endsWith("List")) throw new Unreadable("something that is not a list");
    this.#plan = this.#decoder.planOf(apiVersion, kind.slice(0, -"List".length));
    this.#left = length;
    return 0;
  }
}
