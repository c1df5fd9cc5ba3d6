import type { KubeObject } from "@kubeloom/client";
import { isObject, PARTIAL, type JsonObject } from "@kubeloom/client/internal";
import type { Similar } from "../source.ts";
import { Decoder } from "./decoder.ts";
import { EMPTY_OBJECT, own } from "./frozen.ts";
import { CLOSE_OBJECT, OPEN_OBJECT, QUOTE } from "./scanner.ts";

/** Decodes Kubernetes objects: picks the template for each, fills in its type, and can leave out managedFields. */
export class ObjectDecoder extends Decoder {
  /** For the items of built-in lists, which name neither. */
  kind: string | undefined;
  apiVersion: string | undefined;
  /** The real type of objects that are metadata only, which the wire does not name. Frozen. */
  realType: JsonObject | undefined;

  readonly #dropManagedFields: boolean;
  readonly #cache: Similar;
  /** Lists come sorted by name, so the previous object is often a replica of the same workload. */
  #previous: JsonObject = EMPTY_OBJECT;

  constructor(cache: Similar, dropManagedFields: boolean) {
    super();
    this.#cache = cache;
    this.#dropManagedFields = dropManagedFields;
  }

  object(): KubeObject {
    const template = (this.#cache.hasSimilar ? this.#cachedTwin() : undefined) ?? this.#previous;
    const from = this.top;
    // What the wire says comes later, and so wins.
    if (this.kind) this.push("kind", this.kind);
    if (this.apiVersion) this.push("apiVersion", this.apiVersion);
    for (let more = this.#open(); more; more = this.more(CLOSE_OBJECT)) {
      const key = this.key();
      const expected = own(template, key);
      const prune = this.#dropManagedFields && key === "metadata" && this.peek() === OPEN_OBJECT;
      const value = prune
        ? this.#prunedMetadata(isObject(expected) ? expected : EMPTY_OBJECT)
        : this.value(expected, 1);
      if (!this.#isFilledIn(key, value)) this.push(key, value);
    }
    if (this.realType) this.push(PARTIAL, this.realType);
    const object = this.finish(template, 0, from);
    // A bookmark or a Status is no model for what follows.
    if ((object as KubeObject).metadata?.name) this.#previous = object;
    return object;
  }

  #isFilledIn(key: string, value: unknown): boolean {
    return (key === "kind" || key === "apiVersion") && value === this[key];
  }

  #open(): boolean {
    this.expect(OPEN_OBJECT);
    return !this.take(CLOSE_OBJECT);
  }

  #prunedMetadata(template: JsonObject): JsonObject {
    const from = this.top;
    for (let more = this.#open(); more; more = this.more(CLOSE_OBJECT)) {
      const key = this.key();
      if (key === "managedFields") this.skip();
      else this.push(key, this.value(own(template, key), 2));
    }
    return this.finish(template, 0, from);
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
