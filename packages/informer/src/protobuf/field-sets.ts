import { parseJson, type JsonObject } from "@kubeloom/client/internal";
import { assemble, EMPTY_OBJECT, MAX_RECURSION } from "../json/frozen.ts";
import { BACKSLASH, CLOSE_OBJECT, COLON, COMMA, OPEN_OBJECT, QUOTE } from "../json/scanner.ts";
import { newTypeId, type Window } from "./window.ts";

const SET_TYPE = newTypeId();
const KEY_TYPE = newTypeId();

/**
 * Reads a `fieldsV1`: JSON with no white space, and nothing but objects in it. That is half of a pod, and differs from a
 * replica's in a key or two. So each inner object is first looked for in the window, by its beginning.
 */
export class FieldSets {
  #at = 0;
  readonly #pairs: unknown[] = [];

  /** Undefined if the bytes are anything else. */
  read(window: Window, from: number, to: number): JsonObject | undefined {
    this.#at = from;
    const set = this.#set(window, to, 0, 0);
    this.#pairs.fill(undefined);
    return this.#at === to ? set : undefined;
  }

  #set(window: Window, limit: number, base: number, depth: number): JsonObject | undefined {
    const { bytes } = window;
    const from = this.#at;
    if (bytes[from] !== OPEN_OBJECT || depth > MAX_RECURSION) return undefined;
    if (bytes[from + 1] === CLOSE_OBJECT) {
      this.#at += 2;
      return EMPTY_OBJECT;
    }
    const hash = window.hashOfStart(SET_TYPE, from, limit);
    const known = window.recallByStart(hash, SET_TYPE, from, limit);
    if (known !== undefined) {
      this.#at += window.lengthOf(hash);
      return known as JsonObject;
    }
    let top = base;
    do {
      this.#at++;
      const key = this.#key(window, limit);
      if (key === undefined) return undefined;
      this.#pairs[top++] = key;
      this.#pairs[top++] = undefined;
      const member = this.#set(window, limit, top, depth + 1);
      if (member === undefined) return undefined;
      this.#pairs[top - 1] = member;
    } while (bytes[this.#at] === COMMA);
    if (this.#at >= limit || bytes[this.#at++] !== CLOSE_OBJECT) return undefined;
    const set = assemble(EMPTY_OBJECT, 0, this.#pairs, base, top);
    window.remember(hash, SET_TYPE, from, this.#at, set);
    return set;
  }

  /** Reads a member's name and its colon. */
  #key(window: Window, limit: number): string | undefined {
    const { bytes } = window;
    const from = this.#at;
    let at = from + 1;
    while (at < limit && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
    const to = at + 1;
    if (to >= limit || bytes[from] !== QUOTE || bytes[to] !== COLON) return undefined;
    this.#at = to + 1;
    const hash = window.hashOf(KEY_TYPE, from, to);
    const known = window.recall(hash, KEY_TYPE, from, to);
    if (known !== undefined) return known as string;
    try {
      const key = parseJson<string>(bytes.toString("utf8", from, to), "A key");
      window.remember(hash, KEY_TYPE, from, to, key);
      return key;
    } catch {
      return undefined;
    }
  }
}
