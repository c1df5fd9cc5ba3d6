import type { ByteStream, KubeObject, QueryParameters } from "@kubeloom/client";
import type { ObjectDecoder } from "../json/object-decoder.ts";
import type { Change } from "../source.ts";
import type { Requests } from "./requests.ts";
import { WatchBody, type WireEvent } from "./watch-body.ts";

export type Batch = Change<KubeObject>[];
export type Batches<Result = void> = AsyncGenerator<Batch, Result, void>;

export interface OpenWatch {
  readonly stream: ByteStream;
  readonly body: WatchBody;
  /** Events that came with the end of a streaming list. */
  readonly early: WireEvent[];
}

export async function openWatch(
  requests: Requests,
  decoder: ObjectDecoder,
  parameters: QueryParameters,
  giveUp?: AbortSignal,
): Promise<OpenWatch> {
  return { stream: await requests.watch(parameters, giveUp), body: new WatchBody(decoder), early: [] };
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
