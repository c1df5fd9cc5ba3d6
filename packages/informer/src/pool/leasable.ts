import type { KubeObject, Write } from "@kubeloom/client";
import type { Query } from "@kubeloom/indexer";
import type { InformerEvent, InformerStatus, ReadyOptions, Subscriber, Subscription } from "../feed.ts";
import type { Index } from "../indexes.ts";
import type { Where } from "../merge/part.ts";

/** What a read is about: one key, one namespace, or with neither, everything. */
export interface ReadScope {
  readonly key?: string | undefined;
  readonly namespace?: string | undefined;
}

export interface LeasableInterest extends Where {
  readonly resyncMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** What stands behind a lease or a pool's read: one informer, or one for each of a set of namespaces. */
export interface Leasable {
  readonly description: string;
  readonly status: InformerStatus;
  readonly synced: boolean;
  ready(options: ReadyOptions): Promise<void>;
  /** Waits until a read is sound: it has synced, and shows our writes. Rejects with the cause if it cannot get there. */
  current(scope: ReadScope, signal: AbortSignal | undefined): Promise<void>;
  /** Throws if a read would lack an object that the transform or the key function threw on. */
  checkNothingMissing(scope: ReadScope): void;

  /** These reads throw rather than give less than was asked for. */
  readonly size: number;
  get(key: string): KubeObject | undefined;
  list(query: Query): KubeObject[];
  byIndex(index: Index, value: string, namespace?: string): KubeObject[];
  indexValues(index: Index): string[];
  keysByIndex(index: Index, value: string): string[];

  /** An index that is held is kept up to date until it is let go. */
  holdIndex(index: Index): void;
  letGoOfIndex(index: Index): void;
  subscribe(subscriber: Subscriber<InformerEvent<KubeObject>>, interest: LeasableInterest): Subscription;
  onStatus(listener: (status: InformerStatus) => void): () => void;
  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined;
  excludes(key: string): boolean;
}
