import { AsyncLocalStorage } from "node:async_hooks";
import type { ResolvedName } from "./paths.ts";
import type { KubeObject } from "./wire.ts";

/** A write that was accepted. */
export interface Write {
  /** The object as stored. After a delete or a write to a subresource, it may have only some of its identity. */
  readonly object: KubeObject;
  readonly deleted: boolean;
  readonly subresource?: string | undefined;
  /** What was sent, if the write may have changed nothing. Its version is then that of someone's earlier write. */
  readonly sent?: object | undefined;
}

/** A write to an API server. */
export interface ResourceWrite extends Write {
  readonly type: ResolvedName;
}

export interface WriteObserver {
  onWrite(write: Write): void;
  /** A request, to read or to write, has begun. */
  onRequest(answer: Promise<unknown>): void;
}

const observers = new AsyncLocalStorage<WriteObserver>();

/** Runs work, and tells the observer of each write that it makes, through whichever client and after whatever awaits. */
export function observeWrites<T>(observer: WriteObserver, work: () => T): T {
  return observers.run(observer, work);
}

/** Tells the observer of the work in hand, if it has one. */
export function tellObserver(write: Write): void {
  observers.getStore()?.onWrite(write);
}

/** Tells the observer of the work in hand of a request, and returns its answer. */
export function observed<T>(answer: Promise<T>): Promise<T> {
  observers.getStore()?.onRequest(answer);
  return answer;
}
