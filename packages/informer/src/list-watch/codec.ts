import type { ByteStream, Client, ResourceName, Status } from "@kubeloom/client";
import { groupOf } from "@kubeloom/client/internal";
import { JsonList } from "../json/list-body.ts";
import { ObjectDecoder as JsonDecoder } from "../json/object-decoder.ts";
import { JsonWatch } from "../json/watch-body.ts";
import { ProtobufList } from "../protobuf/list-body.ts";
import { hasTable, plannerFor, preloadTable, readStatus } from "../protobuf/load.ts";
import { ObjectDecoder as ProtobufDecoder } from "../protobuf/object-decoder.ts";
import type { Planner } from "../protobuf/plan.ts";
import { Unreadable } from "../protobuf/unreadable.ts";
import { ProtobufWatch } from "../protobuf/watch-body.ts";
import type { Similar } from "../source.ts";
import type { ListBody, WatchBody } from "./bodies.ts";
import type { Shape } from "./shape.ts";

const JSON_TYPE = "application/json";
const PROTOBUF_TYPE = "application/vnd.kubernetes.protobuf";

export interface CodecOptions {
  readonly client: Client;
  readonly name: ResourceName;
  readonly metadataOnly: boolean;
  readonly protobuf: boolean;
  readonly shape: Shape;
  readonly cache: Similar;
  readonly signal: AbortSignal;
}

/** Asks for protobuf where there is a table for it, and decodes whichever encoding the server answers in. */
export class Codec {
  readonly #options: CodecOptions;
  #json: JsonDecoder | undefined;
  /** The API group whose table it takes. */
  readonly #group: string;
  #asksForProtobuf: boolean;
  #protobuf: { readonly planner: Planner; readonly decoder: ProtobufDecoder } | undefined;

  constructor(options: CodecOptions) {
    this.#options = options;
    this.#group = options.metadataOnly ? "meta.k8s.io" : groupOf(options.name.apiVersion);
    this.#asksForProtobuf = options.protobuf && hasTable(this.#group);
    if (this.#asksForProtobuf) preloadTable(this.#group);
  }

  /** Gives protobuf up for good, if this error calls for that. True if it did, so that a new try can follow at once. */
  fallsBackOn(error: unknown): boolean {
    if (!this.#asksForProtobuf || !(error instanceof Unreadable)) return false;
    this.#asksForProtobuf = false;
    return true;
  }

  /** The options of a request that concern its encoding. */
  encodingOf(verb: "list" | "watch"): { accept: string; readStatus: (body: Buffer) => Promise<Status> } {
    const types = this.#asksForProtobuf ? [PROTOBUF_TYPE, JSON_TYPE] : [JSON_TYPE];
    if (!this.#options.metadataOnly) return { accept: types.join(","), readStatus };
    const asMetadata = `as=PartialObjectMetadata${verb === "list" ? "List" : ""};g=meta.k8s.io;v=v1`;
    return { accept: [...types.map((type) => `${type};${asMetadata}`), JSON_TYPE].join(","), readStatus };
  }

  async listBody(stream: ByteStream): Promise<ListBody> {
    return isProtobuf(stream)
      ? new ProtobufList(await this.#protobufDecoder(stream, true))
      : new JsonList(this.#jsonDecoder());
  }

  async watchBody(stream: ByteStream, isSnapshot: boolean): Promise<WatchBody> {
    return isProtobuf(stream)
      ? new ProtobufWatch(await this.#protobufDecoder(stream, isSnapshot))
      : new JsonWatch(this.#jsonDecoder());
  }

  #jsonDecoder(): JsonDecoder {
    this.#json ??= new JsonDecoder(this.#options.shape, this.#options.cache);
    return this.#json;
  }

  /** A snapshot asks anew which version the server has, as it may have been upgraded. A failure closes the stream. */
  async #protobufDecoder(stream: ByteStream, isSnapshot: boolean): Promise<ProtobufDecoder> {
    const { client, shape, cache, signal } = this.#options;
    if (this.#protobuf && !isSnapshot) return this.#protobuf.decoder;
    try {
      const planner = await plannerFor(client, this.#group, signal);
      if (this.#protobuf?.planner !== planner)
        this.#protobuf = { planner, decoder: new ProtobufDecoder(planner, shape, cache) };
      return this.#protobuf.decoder;
    } catch (error) {
      stream.close();
      throw error;
    }
  }
}

function isProtobuf({ headers }: ByteStream): boolean {
  return headers["content-type"]?.startsWith(PROTOBUF_TYPE) === true;
}
