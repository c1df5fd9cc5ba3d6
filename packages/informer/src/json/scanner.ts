import { KubeError } from "@kubeloom/client";
import { parseJson } from "@kubeloom/client/internal";
import { sizeOf } from "../size-of.ts";

export const QUOTE = 0x22;
export const COMMA = 0x2c;
export const COLON = 0x3a;
export const OPEN_ARRAY = 0x5b;
export const CLOSE_ARRAY = 0x5d;
export const OPEN_OBJECT = 0x7b;
export const CLOSE_OBJECT = 0x7d;
export const BACKSLASH = 0x5c;

/** The server's own decoder stops at 10,000, and managedFields add a few levels. */
const MAX_DEPTH = 12_000;

/** Ends every input. No JSON holds a zero byte, so each loop stops at it without checking its position. */
const SENTINEL = Buffer.alloc(1);
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/** Strings longer than this are left to native code, whose fixed cost is higher and whose cost per byte is lower. */
const SHORT_STRING = 96;
const RECENT_SLOTS = 1 << 13;
/** Short strings lately seen, by hash. Names, times and addresses repeat within an object and between objects. */
const recent = Array.from({ length: RECENT_SLOTS }, () => "");
const recentHashes = new Int32Array(RECENT_SLOTS);

let scratch: WeakRef<Buffer> | undefined;

/**
 * The pieces and the sentinel, in a buffer that the next call overwrites. A fresh one for each batch would have V8 run
 * a full collection for every 64 MB read. Decoding never waits, so all scanners can share it.
 */
function joined(pieces: readonly Buffer[]): Buffer {
  const size = sizeOf(pieces) + SENTINEL.length;
  let bytes = scratch?.deref();
  if (!bytes || bytes.length < size) scratch = new WeakRef((bytes = Buffer.allocUnsafeSlow(2 * size)));
  let at = 0;
  for (const piece of pieces) at += piece.copy(bytes, at);
  bytes[at] = 0;
  return bytes.subarray(0, size);
}

/** Thrown where the input stops in the middle of a value. */
export const INCOMPLETE = new KubeError("BAD_RESPONSE", "The server's answer ends in the middle of a value.");

/** Reads JSON tokens from bytes. No string that it returns holds on to the bytes, and no error quotes them. */
export class Scanner {
  bytes: Buffer = SENTINEL;
  at = 0;
  end = 0;

  load(pieces: readonly Buffer[]): void {
    this.bytes = pieces.length > 0 ? joined(pieces) : SENTINEL;
    this.at = 0;
    this.end = this.bytes.length - 1;
  }

  fail(at = this.at): never {
    throw at >= this.end ? INCOMPLETE : new KubeError("BAD_RESPONSE", "The server's answer is not valid JSON.");
  }

  /** The next byte that is not white space. */
  peek(): number {
    let byte = this.bytes[this.at]!;
    while (byte <= 0x20 && (byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09))
      byte = this.bytes[++this.at]!;
    return byte;
  }

  take(byte: number): boolean {
    if (this.peek() !== byte) return false;
    this.at++;
    return true;
  }

  expect(byte: number): void {
    if (!this.take(byte)) this.fail();
  }

  /** After a member or an item: true if another follows, false at `closer`. */
  more(closer: number): boolean {
    const byte = this.peek();
    if (byte !== COMMA && byte !== closer) this.fail();
    this.at++;
    return byte === COMMA;
  }

  /** If the string token at `from` surely spells `text`, the position after it; else 0. */
  spells(from: number, text: string): number {
    const bytes = this.bytes;
    let at = from + 1;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      let byte = bytes[at++]!;
      if (byte === BACKSLASH) {
        byte = bytes[at++]!;
        if (byte === 0x6e) byte = 0x0a;
        else if (byte !== QUOTE && byte !== BACKSLASH) return 0;
      } else if (byte === QUOTE || (byte - 0x20) >>> 0 > 0x5f) {
        return 0;
      }
      if (byte !== code) return 0;
    }
    return bytes[at] === QUOTE ? at + 1 : 0;
  }

  /** Reads a string. If it equals `expected`, that is what is returned, and usually nothing is allocated. */
  string(expected?: unknown): string {
    if (this.peek() !== QUOTE) this.fail();
    const from = this.at;
    if (typeof expected !== "string") return this.#newString(from);
    const after = expected.length <= 8 * SHORT_STRING ? this.spells(from, expected) : 0;
    if (after > 0) {
      this.at = after;
      return expected;
    }
    const text = this.#newString(from);
    return text === expected ? expected : text;
  }

  #newString(from: number): string {
    const bytes = this.bytes;
    let hash = 0;
    let plain = true;
    let at = from + 1;
    for (let byte = bytes[at]!; byte !== QUOTE; byte = bytes[++at]!) {
      if (byte === BACKSLASH) {
        plain = false;
        byte = bytes[++at]!;
      }
      if (byte < 0x20) this.fail(at);
      if (byte > 0x7f || at - from > SHORT_STRING) return this.native(from, this.#stringEnd(from)) as string;
      hash = (Math.imul(hash, 31) + byte) | 0;
    }
    const slot = (hash ^ (hash >>> 15)) & (RECENT_SLOTS - 1);
    this.at = at + 1;
    if (recentHashes[slot] === hash && this.spells(from, recent[slot]!) > 0) return recent[slot]!;
    recentHashes[slot] = hash;
    return (recent[slot] = plain ? bytes.toString("latin1", from + 1, at) : (this.native(from, at + 1) as string));
  }

  #stringEnd(from: number): number {
    const bytes = this.bytes;
    for (let at = bytes.indexOf(QUOTE, from + 1); at > 0; at = bytes.indexOf(QUOTE, at + 1)) {
      let first = at;
      while (bytes[first - 1] === BACKSLASH) first--;
      if ((at - first) % 2 === 0) return at + 1;
    }
    return this.fail(this.end);
  }

  /** Has native code read `bytes[from..to)`, and moves past that. */
  native(from: number, to: number): unknown {
    this.at = to;
    try {
      return parseJson(this.bytes.toString("utf8", from, to), "A value");
    } catch {
      return this.fail(from);
    }
  }

  /** Reads a member's name and its colon. */
  key(): string {
    const key = this.string();
    this.expect(COLON);
    return key;
  }

  /** Reads a number, true, false or null. */
  literal(): number | boolean | null {
    const bytes = this.bytes;
    const from = this.at;
    const first = bytes[from]!;
    if (first === 0x74) return this.#word("true", true);
    if (first === 0x66) return this.#word("false", false);
    if (first === 0x6e) return this.#word("null", null);
    let at = from;
    let value = 0;
    let byte = first;
    for (; byte >= 0x30 && byte <= 0x39; byte = bytes[++at]!) value = value * 10 + byte - 0x30;
    const digits = at - from;
    // Whatever else a number may hold: a sign, a point, an exponent.
    while ((byte >= 0x2d && byte <= 0x39) || byte === 0x2b || (byte | 0x20) === 0x65) byte = bytes[++at]!;
    if (at >= this.end) this.fail(at);
    this.at = at;
    if (digits === at - from && (digits === 1 || (digits > 1 && digits < 10 && first !== 0x30))) return value | 0;
    const text = bytes.toString("latin1", from, at);
    return NUMBER.test(text) ? Number(text) : this.fail(from);
  }

  #word<T>(word: string, value: T): T {
    for (let index = 0; index < word.length; index++, this.at++) {
      if (this.bytes[this.at] !== word.charCodeAt(index)) this.fail();
    }
    return value;
  }

  /**
   * Passes over an array with no array inside, such as managedFields, by two native searches. False where it cannot
   * prove that the first `]` is the array's own. The proof: that bracket is followed by only `}` and `,` up to a quote
   * and a letter. Such a quote is not escaped and cannot close a string, so it opens one, and the bracket is in none.
   */
  #skipFlatArray(): boolean {
    const bytes = this.bytes;
    const close = bytes.indexOf(CLOSE_ARRAY, this.at);
    if (close < 0) return false;
    let next = close + 1;
    while (bytes[next] === CLOSE_OBJECT || bytes[next] === COMMA) next++;
    if (bytes[next] !== QUOTE || bytes[next + 1]! < 0x61 || bytes[next + 1]! > 0x7a) return false;
    if (bytes.lastIndexOf(OPEN_ARRAY, close) !== this.at) return false;
    this.at = close + 1;
    return true;
  }

  /** Passes over a value. It follows strings and brackets, and checks nothing else. */
  skip(): void {
    const first = this.peek();
    if (first === QUOTE) {
      this.at = this.#stringEnd(this.at);
      return;
    }
    if (first !== OPEN_OBJECT && first !== OPEN_ARRAY) return void this.literal();
    if (first === OPEN_ARRAY && this.#skipFlatArray()) return;
    const bytes = this.bytes;
    let at = this.at;
    let depth = 0;
    do {
      let byte = bytes[at++]!;
      if (byte === QUOTE) {
        for (byte = bytes[at++]!; byte !== QUOTE; byte = bytes[at++]!) {
          if (byte === BACKSLASH) byte = bytes[at++]!;
          if (byte === 0) this.fail(at - 1);
        }
      } else if ((byte | 0x20) === OPEN_OBJECT) {
        // The two kinds of bracket differ only in that bit.
        if (++depth > MAX_DEPTH) {
          throw new KubeError(
            "LIMIT_EXCEEDED",
            `The server sent an object nested deeper than the limit of ${MAX_DEPTH}.`,
          );
        }
      } else if ((byte | 0x20) === CLOSE_OBJECT) {
        depth--;
      } else if (byte === 0) {
        this.fail(at - 1);
      }
    } while (depth > 0);
    this.at = at;
  }
}
