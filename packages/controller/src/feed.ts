import type { KubeObject, Write } from "@kubeloom/client";
import type { InformerEvent, InformerStatus, ReadyOptions } from "@kubeloom/informer";

export type FeedEvent<T> = InformerEvent<T>;

/** What a controller can listen to: an informer, a lease, or a view across clusters. */
export interface Feed<T> {
  /** Never set: it only carries the type. */
  readonly "~object"?: T;
  readonly description: string;
  /** Shown by `/readyz`. */
  readonly status?: InformerStatus;
  subscribe(subscriber: (event: FeedEvent<T>) => void): {
    ready(options?: ReadyOptions): Promise<void>;
    unsubscribe(): void;
  };
  /** Resolves when the caches behind this feed show these writes, which the reconcile of `key` has made. */
  writesShown?(writes: readonly Write[], key: string): Promise<unknown> | undefined;
}

/** Whether an event is worth a reconcile. */
export type Filter<T = KubeObject> = (event: FeedEvent<T>) => boolean;

/** Passes adds, deletes, resyncs, and the updates that change what `select` picks. */
export function changed<T>(select: (object: T) => unknown): Filter<T> {
  // A cached object shares its unchanged parts with its last version, so identity is equality.
  return ({ object, previous }) => !previous || previous === object || select(previous) !== select(object);
}

/** Passes changes of the spec and the start of a deletion, and so skips a controller's own status writes. */
export const generationChanged: Filter = changed<KubeObject>(({ metadata }) =>
  // Kinds with no generation, such as ConfigMap, pass every change.
  metadata?.generation === undefined ? metadata : `${metadata.generation} ${metadata.deletionTimestamp}`,
);

export const labelsChanged: Filter = changed<KubeObject>((object) => object.metadata?.labels);

export const annotationsChanged: Filter = changed<KubeObject>((object) => object.metadata?.annotations);

export function anyOf<T>(...filters: readonly Filter<T>[]): Filter<T> {
  return (event) => filters.some((filter) => filter(event));
}
