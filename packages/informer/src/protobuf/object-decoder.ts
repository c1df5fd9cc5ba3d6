import type { KubeObject, Status } from "@kubeloom/client";
import { PARTIAL, type JsonObject } from "@kubeloom/client/internal";
import type { Shape } from "../list-watch/shape.ts";
import { maskOf } from "../select/mask.ts";
import type { Similar } from "../source.ts";
import { Decoder } from "./decoder.ts";
import type { Message, Planner } from "./plan.ts";
import { DELIMITED, malformed } from "./reader.ts";

/** Begins every envelope: "k8s" and a zero. */
const MAGIC = 0x6b387300;
const CONTENT_TAG = 2 * 8 + DELIMITED;

const META = "meta.k8s.io/v1";
const LIST_METADATA = maskOf(["resourceVersion", "continue", "remainingItemCount"], false);
const BOOKMARK = maskOf(["metadata.resourceVersion", "metadata.annotations"], false);

/** The wrapping that names the type of a response, or of a watch event's object. */
export interface Envelope {
  readonly apiVersion: string;
  readonly kind: string;
  /** How long the content is, which begins at the decoder's position. */
  readonly length: number;
}

/** Decodes Kubernetes objects: finds the plan and the template for each. */
export class ObjectDecoder extends Decoder {
  readonly #planner: Planner;
  readonly #shape: Shape;
  readonly #cache: Similar;
  #last: { apiVersion: string; kind: string; marker: JsonObject | undefined; plan: Message } | undefined;

  constructor(planner: Planner, shape: Shape, cache: Similar) {
    super();
    this.#planner = planner;
    this.#shape = shape;
    this.#cache = cache;
  }

  /** Reads up to the content, which need not have come yet. */
  envelope(limit: number): Envelope {
    if (this.at + 4 > limit || this.bytes.readUInt32BE(this.at) !== MAGIC) throw malformed();
    this.at += 4;
    const typeEnd = this.seek(1, limit) ?? this.at;
    const apiVersion = this.#text(1, typeEnd);
    const kind = this.#text(2, typeEnd);
    this.at = typeEnd;
    if (!kind || this.varint() !== CONTENT_TAG) throw malformed();
    const contentEnd = this.endOfValue(Infinity);
    if (this.at > limit) throw malformed();
    return { apiVersion, kind, length: contentEnd - this.at };
  }

  /** Reads the next string with this number. A search for a later one can follow. */
  #text(number: number, limit: number): string {
    const end = this.seek(number, limit);
    return end === undefined ? "" : this.string(end);
  }

  planOf(apiVersion: string, kind: string): Message {
    const { mask, marker } = this.#shape;
    const last = this.#last;
    if (last?.kind === kind && last.apiVersion === apiVersion && last.marker === marker) return last.plan;
    const name = `${apiVersion}.${kind}`;
    const plan = this.#planner.shared(`${name} ${this.#shape.id}`, () => {
      const made = this.#planner.plan(name, mask, { kind, apiVersion });
      if (marker) {
        made.names.push(PARTIAL);
        made.defaults.push(marker);
      }
      return made;
    });
    this.#last = { apiVersion, kind, marker, plan };
    return plan;
  }

  object(plan: Message, to: number): KubeObject {
    return this.message(plan, to, this.#cache.hasSimilar ? this.#cachedTwin(to) : undefined);
  }

  /** Looks ahead for the object's name, and asks the cache for its last version or a sibling. */
  #cachedTwin(to: number): JsonObject | undefined {
    const start = this.at;
    const end = this.seek(1, to) ?? this.at;
    const name = this.#text(1, end);
    const generateName = this.#text(2, end);
    const namespace = this.#text(3, end);
    this.at = start;
    return name ? (this.#cache.similar({ name, namespace, generateName }) as JsonObject | undefined) : undefined;
  }

  listMetadata(to: number): JsonObject {
    const plan = this.#planner.shared("list", () => this.#planner.plan(`${META}.ListMeta`, LIST_METADATA));
    return this.message(plan, to, undefined);
  }

  /** A bookmark is an object of the watched kind, with nothing in it but some metadata. */
  bookmark(to: number): KubeObject {
    const plan = this.#planner.shared("bookmark", () => this.#planner.plan(`${META}.PartialObjectMetadata`, BOOKMARK));
    return this.message(plan, to, undefined);
  }

  status(to: number): Status {
    const plan = this.#planner.shared("status", () =>
      this.#planner.plan(`${META}.Status`, undefined, { kind: "Status" }),
    );
    return this.message(plan, to, undefined);
  }
}
