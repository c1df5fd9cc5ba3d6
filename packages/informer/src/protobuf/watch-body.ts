import type { KubeObject } from "@kubeloom/client";
import type { WatchBody, WireEvent } from "../list-watch/bodies.ts";
import type { ObjectDecoder } from "./object-decoder.ts";
import { Pieces } from "./pieces.ts";
import { malformed } from "./reader.ts";

/** Each event comes after its length, in this many bytes. */
const LENGTH_BYTES = 4;

/** Decodes one protobuf watch as it arrives. An unfinished last event is never decoded. */
export class ProtobufWatch implements WatchBody {
  readonly #decoder: ObjectDecoder;
  readonly #pieces: Pieces;

  constructor(decoder: ObjectDecoder) {
    this.#decoder = decoder;
    this.#pieces = new Pieces(decoder);
  }

  push(chunks: readonly Buffer[]): WireEvent[] {
    const decoder = this.#decoder;
    const events: WireEvent[] = [];
    if (chunks.length === 0) return events;
    this.#pieces.push(chunks, (available) => {
      if (available < LENGTH_BYTES) return LENGTH_BYTES;
      const size = LENGTH_BYTES + decoder.bytes.readUInt32BE(decoder.at);
      if (available < size) return size;
      const end = decoder.at + size;
      decoder.at += LENGTH_BYTES;
      events.push(this.#event(end));
      decoder.at = end;
      return 0;
    });
    return events;
  }

  /** An event has its type, and a message whose one field is the object in its envelope. */
  #event(end: number): WireEvent {
    const decoder = this.#decoder;
    const type = decoder.string(this.#enter(1, end));
    const envelopeEnd = this.#enter(1, this.#enter(2, end));
    const { apiVersion, kind, length } = decoder.envelope(envelopeEnd);
    const to = decoder.at + length;
    if (to > envelopeEnd) throw malformed();
    if (type === "ERROR") return { type, object: decoder.status(to) as KubeObject };
    if (type === "BOOKMARK") return { type, object: decoder.bookmark(to) };
    return { type, object: decoder.object(decoder.planOf(apiVersion, kind), to) };
  }

  #enter(number: number, limit: number): number {
    const end = this.#decoder.seek(number, limit);
    if (end === undefined) throw malformed();
    return end;
  }
}
