import { isObject, type JsonObject } from "@kubeloom/client/internal";
import { assemble, assembleArray, EMPTY_ARRAY, EMPTY_OBJECT, MAX_RECURSION, own, shareWhole } from "./frozen.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, COLON, OPEN_ARRAY, OPEN_OBJECT, QUOTE, Scanner } from "./scanner.ts";

const LARGE_BYTES = 512;
const MAX_LARGE = 4096;

/**
 * Decodes JSON into deeply frozen values by comparing its bytes with a template: a similar value, decoded earlier.
 * Whatever is equal is taken from the template and never allocated, which is where both the time and the memory are
 * saved. The result equals that of JSON.parse, whatever the template.
 */
export class Decoder extends Scanner {
  /** Members and items of the containers being read, innermost last. */
  protected stack: unknown[] = [];
  protected top = 0;
  /** The last large value under each name, wherever it stood. CRDs embed the same types in different places. */
  readonly #large = new Map<string, WeakRef<object>>();

  override load(pieces: readonly Buffer[]): void {
    super.load(pieces);
    // Never a list of small integers or doubles, which would box the numbers that pass through it.
    this.stack = [undefined];
    this.top = 0;
  }

  value(template: unknown, depth: number): unknown {
    const byte = this.peek();
    if (byte === QUOTE) return this.string(template);
    if (byte !== OPEN_OBJECT && byte !== OPEN_ARRAY) return this.literal();
    if (this.bytes[this.at + 1] === byte + 2) {
      this.at += 2;
      return byte === OPEN_OBJECT ? EMPTY_OBJECT : EMPTY_ARRAY;
    }
    if (depth > MAX_RECURSION) return this.#deep(template);
    this.at++;
    if (byte === OPEN_OBJECT) return this.#object(isObject(template) ? template : EMPTY_OBJECT, depth + 1);
    return this.#array(Array.isArray(template) ? template : EMPTY_ARRAY, depth + 1);
  }

  #object(template: JsonObject, depth: number): JsonObject {
    if (this.take(CLOSE_OBJECT)) return EMPTY_OBJECT;
    const from = this.top;
    // Leading members that equal the template's are only counted.
    let kept = 0;
    let more = true;
    let inStep = true;
    let like: unknown;
    for (const key in template) {
      // Read here, before any call: elsewhere V8 can deoptimise this function without end.
      const expected = template[key];
      const after: number = more && this.bytes[this.at] === QUOTE ? this.spells(this.at, key) : 0;
      if (after === 0 || this.bytes[after] !== COLON) {
        like = expected;
        inStep = false;
        break;
      }
      this.at = after + 1;
      const value = this.value(expected, depth);
      if (this.top === from && Object.is(value, expected)) kept++;
      else this.push(key, value);
      more = this.more(CLOSE_OBJECT);
    }
    if (inStep && !more && this.top === from) return template;
    return more ? this.#remainingMembers(template, kept, from, like, depth) : this.finish(template, kept, from);
  }

  /** The members after the first whose name is not the template's next. `like` is the guess of last resort. */
  #remainingMembers(template: JsonObject, kept: number, from: number, like: unknown, depth: number): JsonObject {
    do {
      const key = this.key();
      const expected = own(template, key);
      // In managedFields ("f:…", "k:…") the neighbouring member is the best guess.
      const guessed = expected !== undefined || key.charCodeAt(1) === COLON;
      like = guessed ? this.value(expected ?? like, depth) : this.#unexpected(key, like, depth);
      this.push(key, like);
    } while (this.more(CLOSE_OBJECT));
    return this.finish(template, kept, from);
  }

  #unexpected(key: string, neighbour: unknown, depth: number): unknown {
    const start = this.at;
    const expected = this.#large.get(key)?.deref() ?? neighbour;
    const value = this.value(expected, depth);
    if (this.at - start > LARGE_BYTES && value !== expected && typeof value === "object" && value !== null) {
      if (this.#large.size >= MAX_LARGE) this.#large.clear();
      this.#large.set(key, new WeakRef(value));
    }
    return value;
  }

  protected push(key: string, value: unknown): void {
    this.stack[this.top++] = key;
    this.stack[this.top++] = value;
  }

  protected finish(template: JsonObject, kept: number, from: number): JsonObject {
    const object = assemble(template, kept, this.stack, from, this.top);
    this.top = from;
    return object;
  }

  #array(template: readonly unknown[], depth: number): readonly unknown[] {
    if (this.take(CLOSE_ARRAY)) return EMPTY_ARRAY;
    const from = this.top;
    let item: unknown;
    do {
      const index = this.top - from;
      item = this.value(index < template.length ? template[index] : item, depth);
      this.stack[this.top++] = item;
    } while (this.more(CLOSE_ARRAY));
    const array = assembleArray(template, this.stack, from, this.top);
    this.top = from;
    return array;
  }

  #deep(template: unknown): unknown {
    const from = this.at;
    this.skip();
    return shareWhole(this.native(from, this.at), template);
  }
}
