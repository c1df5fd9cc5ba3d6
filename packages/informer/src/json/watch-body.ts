import { KubeError } from "@kubeloom/client";
import { LineBuffer } from "@kubeloom/client/internal";
import type { WatchBody, WireEvent } from "../list-watch/bodies.ts";
import type { ObjectDecoder } from "./object-decoder.ts";
import { CLOSE_OBJECT, OPEN_OBJECT } from "./scanner.ts";

/** Decodes one watch response as it arrives. An unfinished last line is never decoded. */
export class JsonWatch implements WatchBody {
  readonly #decoder: ObjectDecoder;
  readonly #lines = new LineBuffer();

  constructor(decoder: ObjectDecoder) {
    this.#decoder = decoder;
  }

  push(chunks: readonly Buffer[]): WireEvent[] {
    const decoder = this.#decoder;
    const events: WireEvent[] = [];
    decoder.load(this.#lines.push(chunks));
    while (decoder.peek() !== 0 || decoder.at < decoder.end) events.push(this.#event());
    decoder.load([]);
    return events;
  }

  #event(): WireEvent {
    const decoder = this.#decoder;
    let type, object, objectAt;
    decoder.expect(OPEN_OBJECT);
    do {
      const key = decoder.key();
      if (key === "object") objectAt = decoder.at;
      if (key === "type") type = decoder.string();
      else if (key === "object" && type) object = this.#objectOf(type);
      else decoder.skip();
    } while (decoder.more(CLOSE_OBJECT));
    if (!type || objectAt === undefined)
      throw new KubeError("BAD_RESPONSE", "The server sent a watch event with no type or object.");
    if (object) return { type, object };
    // The object came before the type, which says how to read it.
    const end = decoder.at;
    decoder.at = objectAt;
    object = this.#objectOf(type);
    decoder.at = end;
    return { type, object };
  }

  #objectOf(type: string): WireEvent["object"] {
    return type === "ERROR" || type === "BOOKMARK" ? this.#decoder.wholeObject() : this.#decoder.object();
  }
}
