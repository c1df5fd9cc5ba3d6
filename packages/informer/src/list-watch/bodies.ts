import { KubeError, type KubeObject } from "@kubeloom/client";

/** A list is decoded in batches of about this size, and the event loop runs between them. */
export const BATCH_BYTES = 256 << 10;

export interface ListMetadata {
  readonly resourceVersion?: string;
  readonly continue?: string;
  readonly remainingItemCount?: number;
}

/** Decodes one list response as it arrives, in some encoding. */
export interface ListBody {
  /** Set as soon as it has been read, which may be before the items. */
  readonly metadata: ListMetadata | undefined;
  /** How much to gather before the next `push`. */
  readonly wantedBytes: number;
  /** Returns the next items. It keeps no reference to the chunks. */
  push(chunks: readonly Buffer[]): KubeObject[];
  /** Call at the end of the response. Returns the last items. */
  finish(): KubeObject[];
}

export interface WireEvent {
  readonly type: string;
  readonly object: KubeObject;
}

/** Decodes one watch response as it arrives. */
export interface WatchBody {
  /** Returns the events that these chunks complete. */
  push(chunks: readonly Buffer[]): WireEvent[];
}

export function cutOff(): KubeError {
  return new KubeError("BAD_RESPONSE", "The list was cut off before its end.");
}
