import type { KubeObject, ObjectMeta } from "@kubeloom/client";
import type { Polling } from "./feed.ts";

/** What a source tells an informer. */
export type Change<T> =
  /** A snapshot begins. Puts and removes up to `complete` describe everything there is, and show only then. */
  | { readonly type: "begin" }
  /** With `frozen`, the source vouches that the object is deeply frozen JSON, and it is not copied. */
  | { readonly type: "put"; readonly object: T; readonly frozen?: boolean }
  /** The object is the last state, as far as the source knows it. */
  | { readonly type: "remove"; readonly object: T; readonly frozen?: boolean }
  | { readonly type: "complete"; readonly resourceVersion?: string }
  /** The source has fallen behind, and is working on it. An unfinished snapshot is dropped. */
  | { readonly type: "interrupted"; readonly error: Error }
  /** The source is current again, with no need for a snapshot. */
  | { readonly type: "resumed" }
  /** The source cannot follow changes, and takes snapshots at an interval until it says `resumed`. */
  | ({ readonly type: "polling" } & Polling);

/** Lets a source build an object out of the parts of a cached one. */
export interface Similar {
  /** Whether `similar` is worth asking now. */
  readonly hasSimilar: boolean;
  /** The cached version of an object, else one from the same workload. */
  similar(metadata: ObjectMeta): KubeObject | undefined;
}

export interface SourceContext {
  /** Aborts when the informer stops or takes another source. */
  readonly signal: AbortSignal;
  readonly cache: Similar;
}

export interface Source<T> {
  /** For messages, such as "v1 Pod". */
  readonly description: string;
  /** Aborts when the source is over for good. Its informer then stops. */
  readonly closed?: AbortSignal | undefined;
  /** Starts with a snapshot and goes on until the signal aborts. If it ends or throws, it is called again. */
  changes(context: SourceContext): AsyncIterable<readonly Change<T>[]>;
}
