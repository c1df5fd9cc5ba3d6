import type { ByteStream, KubeObject } from "@kubeloom/client";
import type { Change } from "../source.ts";
import type { WatchBody, WireEvent } from "./bodies.ts";
import type { Opened } from "./requests.ts";

export type Batch = Change<KubeObject>[];
export type Batches<Result = void> = AsyncGenerator<Batch, Result, void>;

export interface OpenWatch extends Opened<WatchBody> {
  /** Events that came with the end of a streaming list. */
  readonly early?: WireEvent[];
}

/** Decodes the chunks of one read, and frees them. */
export function decode<Item>(stream: ByteStream, body: { push(chunks: Buffer[]): Item[] }, chunks: Buffer[]): Item[] {
  const items = body.push(chunks);
  stream.free(chunks);
  return items;
}

export function put(object: KubeObject): Change<KubeObject> {
  return { type: "put", object, frozen: true };
}
