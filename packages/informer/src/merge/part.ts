import { KubeError, type KubeObject, type Write } from "@kubeloom/client";
import type { Query } from "@kubeloom/indexer";
import type { Visitor } from "../audience.ts";
import type { InformerStatus } from "../feed.ts";
import type { Index } from "../indexes.ts";
import type { Tap } from "../router.ts";

/** Why an answer is not whole and current. */
export interface Failure {
  readonly error: Error;
  /** True: it has what was last seen. False: some or all objects are missing. */
  readonly stale: boolean;
}

/** How far something that a merge depends on has got. */
export interface Progress {
  readonly description: string;
  readonly status: InformerStatus;
  /** It has something to read, current or not. */
  readonly readable: boolean;
  /** Some of it has neither synced nor failed yet. */
  readonly starting: boolean;
}

/** All of a part's objects, or those under one key or one index value. */
export interface Where {
  readonly key?: string | undefined;
  readonly index?: Index | undefined;
  readonly value?: string | undefined;
}

/** One kind's objects from one place, as a merge takes them. An informer is a part, and so is a merge. */
export interface Part extends Progress {
  /** What an answer for one namespace, or for all that is watched, would lack. */
  failure(namespace: string | undefined): Failure | undefined;
  /** These two need a part that is readable. */
  list(query: Query): KubeObject[];
  byIndex(index: Index, value: string): KubeObject[];
  forEach(where: Where, visit: Visitor<KubeObject>): void;
  /** These two return the way to stop. */
  tap(tap: Tap<KubeObject>): () => void;
  onStatus(listener: () => void): () => void;
  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined;
}

/** For a part that holds the objects of several members: which is whose. */
export interface Membership {
  memberOf(object: KubeObject): string;
  /** Files each object under its member. */
  readonly index: Index;
}

export function failureOf({ description, status, readable }: Progress): Failure | undefined {
  if (status.state === "live") return undefined;
  return { error: status.error ?? new KubeError("NOT_SYNCED", `${description} has not synced yet.`), stale: readable };
}

/** The progress of something that is no cache, and has only a status. */
export function progressOf(description: string, status: InformerStatus): Progress {
  const readable = status.state === "live" || status.state === "stale";
  return { description, status, readable, starting: !readable && !status.error };
}

/** Stands for a place that cannot be reached at all. */
export function failedPart(description: string, status: InformerStatus): Part {
  const progress = progressOf(description, status);
  const never = (): (() => void) => () => {};
  return {
    ...progress,
    failure: () => failureOf(progress),
    list: () => [],
    byIndex: () => [],
    forEach() {},
    tap: never,
    onStatus: never,
    writesShown: () => undefined,
  };
}
