import { Decoder } from "../json/decoder.ts";
import { FieldSets } from "./field-sets.ts";
import { Unreadable } from "./unreadable.ts";
import type { Window } from "./window.ts";

/** Reads the JSON that lies inside protobuf, which is mostly the `fieldsV1` of managedFields. */
export class EmbeddedJson {
  readonly #decoder = new Decoder();
  readonly #fieldSets = new FieldSets();

  read(window: Window, from: number, to: number, template: unknown): unknown {
    if (from === to) return null;
    const fieldSet = template === undefined ? this.#fieldSets.read(window, from, to) : undefined;
    return fieldSet ?? this.#decode(window.bytes.subarray(from, to), template);
  }

  #decode(bytes: Buffer, template: unknown): unknown {
    const decoder = this.#decoder;
    try {
      decoder.load([bytes]);
      const value = decoder.value(template, 0);
      decoder.peek();
      return decoder.at === decoder.end ? value : decoder.fail();
    } catch {
      // It may be CBOR, which the server turns into JSON for those who ask for that.
      throw new Unreadable("embedded data that is not JSON");
    } finally {
      decoder.load([]);
    }
  }
}
