import type { KubeObject } from "@kubeloom/client";
import { isObject, PARTIAL, type JsonObject } from "@kubeloom/client/internal";
import type { Shape } from "../list-watch/shape.ts";
import { maskOfField, type Mask } from "../select/mask.ts";
import type { Similar } from "../source.ts";
import { Decoder } from "./decoder.ts";
import { assembleArray, EMPTY_ARRAY, EMPTY_OBJECT, MAX_RECURSION, own } from "./frozen.ts";
import { CLOSE_ARRAY, CLOSE_OBJECT, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "./scanner.ts";

/** Decodes Kubernetes objects: picks the template for each, fills in its type, and passes over what is not wanted. */
export class ObjectDecoder extends Decoder {
  readonly shape: Shape;
  readonly #cache: Similar;
  /** Lists come sorted by name, so the previous object is often a replica of the same workload. */
  #previous: JsonObject = EMPTY_OBJECT;

  constructor(shape: Shape, cache: Similar) {
    super();
    this.shape = shape;
    this.#cache = cache;
  }

  object(): KubeObject {
    const { kind, apiVersion, mask, marker } = this.shape;
    const template = (this.#cache.hasSimilar ? this.#cachedTwin() : undefined) ?? this.#previous;
    const from = this.top;
    // What the wire says comes later, and so wins.
    if (kind) this.push("kind", kind);
    if (apiVersion) this.push("apiVersion", apiVersion);
    for (let more = this.#open(); more; more = this.more(CLOSE_OBJECT)) {
      const key = this.key();
      const value = this.#keptMember(mask ? maskOfField(mask, key) : true, own(template, key), 1);
      const isFilledIn = (key === "kind" && value === kind) || (key === "apiVersion" && value === apiVersion);
      if (value !== undefined && !isFilledIn) this.push(key, value);
    }
    if (marker) this.push(PARTIAL, marker);
    this.#previous = this.finish(template, 0, from);
    return this.#previous;
  }

  /** For a bookmark or a Status, which is no object of the kind. */
  wholeObject(): KubeObject {
    if (this.peek() !== OPEN_OBJECT) this.fail();
    return this.value(undefined, 0) as KubeObject;
  }

  #open(): boolean {
    this.expect(OPEN_OBJECT);
    return !this.take(CLOSE_OBJECT);
  }

  /** What a mask keeps of the next member, as `maskedMember` has it. Undefined if that is nothing. */
  #keptMember(mask: Mask | boolean, template: unknown, depth: number): unknown {
    if (mask === false) return this.skip();
    if (mask === true) return this.value(template, depth);
    const value = this.#kept(mask, template, depth);
    return typeof value === "object" ? value : undefined;
  }

  #kept(mask: Mask, template: unknown, depth: number): unknown {
    if (depth > MAX_RECURSION) return this.value(template, depth);
    if (this.peek() === OPEN_OBJECT)
      return this.#keptMembers(mask, isObject(template) ? template : EMPTY_OBJECT, depth);
    if (!this.take(OPEN_ARRAY)) return this.value(template, depth);
    return this.#keptItems(mask, Array.isArray(template) ? template : EMPTY_ARRAY, depth);
  }

  #keptMembers(mask: Mask, template: JsonObject, depth: number): JsonObject {
    const from = this.top;
    for (let more = this.#open(); more; more = this.more(CLOSE_OBJECT)) {
      const key = this.key();
      const inner = maskOfField(mask, key);
      const value = this.#keptMember(inner, inner && own(template, key), depth + 1);
      if (value !== undefined) this.push(key, value);
    }
    return this.finish(template, 0, from);
  }

  #keptItems(mask: Mask, template: readonly unknown[], depth: number): readonly unknown[] {
    const items: unknown[] = [];
    for (let more = !this.take(CLOSE_ARRAY); more; more = this.more(CLOSE_ARRAY))
      items.push(this.#kept(mask, template[items.length], depth + 1));
    return assembleArray(template, items, 0, items.length);
  }

  /** Looks ahead for the object's name, and asks the cache for its last version or a sibling. */
  #cachedTwin(): JsonObject | undefined {
    const start = this.at;
    let name, namespace, generateName;
    let more = this.#open();
    for (; more && this.key() !== "metadata"; more = this.more(CLOSE_OBJECT)) this.skip();
    for (more &&= this.peek() === OPEN_OBJECT && this.#open(); more; more = this.more(CLOSE_OBJECT)) {
      const key = this.key();
      // The server writes these after the names, whether it sorts the fields or not.
      if (key === "uid" || key === "resourceVersion") break;
      if (this.peek() !== QUOTE) this.skip();
      else if (key === "name") name = this.string();
      else if (key === "namespace") namespace = this.string();
      else if (key === "generateName") generateName = this.string();
      else this.skip();
    }
    this.at = start;
    return name ? (this.#cache.similar({ name, namespace, generateName }) as JsonObject | undefined) : undefined;
  }
}
