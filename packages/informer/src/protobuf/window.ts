import { sizeOf } from "../size-of.ts";

const MIN_BYTES = 2 << 20;
const SLOTS = 1 << 13;
/** Where a slot has its four numbers. They lie side by side, so that a lookup touches memory once. */
const HASH = 0;
const TYPE = 1;
const LENGTH = 2;
const POSITION = 3;
const SLOT_SIZE = 4;
/** A position in the stream must fit a slot. */
const MAX_POSITION = 2 ** 30;
/** So much of its beginning finds a span whose length is not known. */
const START_BYTES = 48;
/** A hash reads about this many words, spread over the bytes. A comparison of them all settles the matter. */
const HASH_WORDS = 16;
/** Past this length, native code compares faster, despite the cost of the call. */
const NATIVE_COMPARE_BYTES = 256;

/** Some types never come twice, such as a pod's metadata. After so many misses, only two in a while are sought. */
const HOPELESS = 128;
const RETRY_EVERY = 32;
const COUNTERS = 1 << 12;
const NOT_SOUGHT = -1;

let lastTypeId = 0;

/** Equal bytes mean different things under different types. This gives the number of a new one. */
export function newTypeId(): number {
  return ++lastTypeId;
}

/**
 * The last bytes received, with the values that spans of them were decoded to. Bytes that come again give the same value,
 * with no decoding and no allocation, which is how replicas come to share their equal parts.
 *
 * Decoding never waits, so all decoders share one window. It is held weakly, and goes when it falls idle.
 */
export class Window {
  static #shared: WeakRef<Window> | undefined;

  readonly bytes: Buffer;
  /** Where the latest input lies. */
  start = 0;
  end = 0;

  readonly #words: DataView;
  /** The position in the whole stream of the window's first byte, in this lap. */
  #lapStart = 0;
  /** Positions are in the whole stream, which tells if the bytes have been overwritten since. */
  readonly #slots = new Int32Array(SLOTS * SLOT_SIZE);
  /** For each type, how many searches in a row have found nothing. */
  readonly #misses = new Uint16Array(COUNTERS);
  readonly #values = Array.from<unknown>({ length: SLOTS });

  private constructor(size: number) {
    this.bytes = Buffer.allocUnsafeSlow(size);
    this.#words = new DataView(this.bytes.buffer);
  }

  /** Copies the pieces in, one after the other. */
  static of(pieces: readonly Buffer[]): Window {
    const size = sizeOf(pieces);
    let window = Window.#shared?.deref();
    if (!window || window.bytes.length < size || window.#lapStart > MAX_POSITION) {
      window = new Window(Math.max(MIN_BYTES, 2 * size));
      Window.#shared = new WeakRef(window);
    }
    if (window.end + size > window.bytes.length) {
      window.#lapStart += window.bytes.length;
      window.end = 0;
    }
    window.start = window.end;
    for (const piece of pieces) window.end += piece.copy(window.bytes, window.end);
    return window;
  }

  /** Names the place where a span is looked for, and remembered if it is not there. */
  hashOf(type: number, from: number, to: number): number {
    const misses = this.#misses[type & (COUNTERS - 1)]!++;
    return misses > HOPELESS && misses % RETRY_EVERY > 1 ? NOT_SOUGHT : this.#hash(type, from, to);
  }

  /** What the same bytes of the same type were last decoded to. Undefined if that is not known. */
  recall(hash: number, type: number, from: number, to: number): unknown {
    if (hash === NOT_SOUGHT) return undefined;
    const value = this.#find(hash, type, from, to - from, to - from);
    if (value !== undefined) this.#misses[type & (COUNTERS - 1)] = 0;
    return value;
  }

  /** These three are for a value that ends by its own syntax, somewhere up to `limit`. */
  hashOfStart(type: number, from: number, limit: number): number {
    return this.#hash(type, from, Math.min(limit, from + START_BYTES));
  }

  recallByStart(hash: number, type: number, from: number, limit: number): unknown {
    return this.#find(hash, type, from, 0, limit - from);
  }

  lengthOf(hash: number): number {
    return this.#slots[(hash & (SLOTS - 1)) * SLOT_SIZE + LENGTH]!;
  }

  #find(hash: number, type: number, from: number, shortest: number, longest: number): unknown {
    const slots = this.#slots;
    const slot = (hash & (SLOTS - 1)) * SLOT_SIZE;
    const length = slots[slot + LENGTH]!;
    if (slots[slot + HASH] === hash && slots[slot + TYPE] === type && length >= shortest && length <= longest) {
      const offset = slots[slot + POSITION]! - this.#lapStart;
      const earlier = offset < 0 ? offset + this.bytes.length : offset;
      const isIntact = offset >= 0 || earlier >= this.end;
      if (isIntact && this.#equal(earlier, from, length)) {
        slots[slot + POSITION] = this.#lapStart + from;
        return this.#values[hash & (SLOTS - 1)];
      }
    }
    return undefined;
  }

  remember(hash: number, type: number, from: number, to: number, value: unknown): void {
    if (hash === NOT_SOUGHT) return;
    const slots = this.#slots;
    const slot = (hash & (SLOTS - 1)) * SLOT_SIZE;
    slots[slot + HASH] = hash;
    slots[slot + TYPE] = type;
    slots[slot + LENGTH] = to - from;
    slots[slot + POSITION] = this.#lapStart + from;
    this.#values[hash & (SLOTS - 1)] = value;
  }

  #hash(type: number, from: number, to: number): number {
    let hash = Math.imul(type, 0x9e3779b1) ^ (to - from);
    if (to - from < 4) {
      for (let at = from; at < to; at++) hash = Math.imul(hash ^ this.bytes[at]!, 0x85ebca6b);
    } else {
      const stride = Math.max(4, ((to - from) / HASH_WORDS) | 0);
      for (let at = to - 4; at > from; at -= stride) hash = mix(hash, this.#words.getInt32(at, true));
      hash = mix(hash, this.#words.getInt32(from, true));
    }
    // Small enough that V8 never boxes it.
    return (hash ^ (hash >>> 16)) & 0x3fffffff;
  }

  #equal(first: number, second: number, length: number): boolean {
    const bytes = this.bytes;
    if (length > NATIVE_COMPARE_BYTES)
      return bytes.compare(bytes, first, first + length, second, second + length) === 0;
    const words = this.#words;
    let at = 0;
    for (; at + 4 <= length; at += 4)
      if (words.getInt32(first + at, true) !== words.getInt32(second + at, true)) return false;
    for (; at < length; at++) if (bytes[first + at] !== bytes[second + at]) return false;
    return true;
  }
}

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x85ebca6b);
  return product ^ (product >>> 15);
}
