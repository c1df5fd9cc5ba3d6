import { KubeError, type KubeObject } from "@kubeloom/client";
import { LineBuffer } from "@kubeloom/client/internal";
import type { ObjectDecoder } from "../json/object-decoder.ts";
import { CLOSE_OBJECT, OPEN_OBJECT } from "../json/scanner.ts";

export interface WireEvent {
  readonly type: string;
  readonly object: KubeObject;
}

/** Decodes one watch response as it arrives. An unfinished last line is never decoded. */
export class WatchBody {
  readonly #decoder: ObjectDecoder;
  readonly #lines = new LineBuffer();

  constructor(decoder: ObjectDecoder) {
    this.#decoder = decoder;
  }

  /** Returns the events that these chunks complete. */
  push(chunks: readonly Buffer[]): WireEvent[] {
    const decoder = this.#decoder;
    const events: WireEvent[] = [];
    decoder.load(this.#lines.push(chunks));
    while (decoder.peek() !== 0 || decoder.at < decoder.end) {
      let type, object;
      decoder.expect(OPEN_OBJECT);
      do {
        const key = decoder.key();
        if (key === "type") type = decoder.string();
        else if (key === "object") object = decoder.object();
        else decoder.skip();
      } while (decoder.more(CLOSE_OBJECT));
      if (!type || !object)
        throw new KubeError("BAD_RESPONSE", "The server sent a watch event with no type or object.");
      events.push({ type, object });
    }
    decoder.load([]);
    return events;
  }
}
