import { Unreadable } from "./unreadable.ts";

/** The two wire types that Kubernetes uses. */
export const VARINT = 0;
export const DELIMITED = 2;

const NO_BYTES = Buffer.alloc(0);

export function malformed(): Unreadable {
  return new Unreadable("a malformed field");
}

/** Reads protobuf's tokens from bytes. A caller checks that a read has not gone past the end of its message. */
export class Reader {
  bytes: Buffer = NO_BYTES;
  at = 0;

  /** A signed 64-bit number, rounded as JSON.parse would round it. */
  varint(): number {
    const byte = this.bytes[this.at]!;
    if (byte >= 0x80) return this.#longVarint();
    this.at++;
    return byte;
  }

  #longVarint(): number {
    const bytes = this.bytes;
    const from = this.at;
    let value = 0;
    // Seven bytes hold 49 bits, which a number holds exactly.
    for (let scale = 1; this.at < from + 7; scale *= 0x80) {
      const byte = bytes[this.at++]!;
      value += (byte & 0x7f) * scale;
      // As a small integer where it fits, so that V8 does not box it.
      if (byte < 0x80) return value < 2 ** 30 ? value | 0 : value;
    }
    let big = BigInt(value);
    for (let shift = 49n; shift < 70n; shift += 7n) {
      const byte = bytes[this.at++]!;
      big |= BigInt(byte & 0x7f) << shift;
      if (byte < 0x80) return Number(BigInt.asIntN(64, big));
    }
    throw malformed();
  }

  /** Reads the length of a delimited value, and returns where that ends. */
  endOfValue(limit: number): number {
    const length = this.varint();
    if (!(length >= 0 && this.at + length <= limit)) throw malformed();
    return this.at + length;
  }

  skip(tag: number, limit: number): void {
    if ((tag & 7) === VARINT) this.varint();
    else if ((tag & 7) === DELIMITED) this.at = this.endOfValue(limit);
    else throw malformed();
  }

  /** Moves to the content of a message's delimited field, and returns where that ends. Undefined if it has none. */
  seek(number: number, limit: number): number | undefined {
    while (this.at < limit) {
      const tag = this.varint();
      if (tag === number * 8 + DELIMITED) return this.endOfValue(limit);
      this.skip(tag, limit);
    }
    return undefined;
  }

  /** Whether the bytes from here to `to` surely spell `text`. */
  spells(text: string, to: number): boolean {
    const { bytes, at } = this;
    if (text.length !== to - at) return false;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code !== bytes[at + index] || code > 0x7f) return false;
    }
    return true;
  }
}
