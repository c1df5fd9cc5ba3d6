import { abortable, KubeError, type KubeObject, type Write } from "@kubeloom/client";
import { joinKey, matcher } from "@kubeloom/indexer";
import type { ReadyOptions } from "../cache.ts";
import type { Informer } from "../informer.ts";
import type { Selection } from "../list-watch/options.ts";
import { isOlder } from "../resource-version.ts";

/** A write that a live cache has not shown after this long is taken never to concern it. */
const GIVE_UP_MS = 120_000;

/** The write that takes the last finalizer off a deleted object also removes it. */
function isGone({ metadata }: KubeObject): boolean {
  const graceful = (metadata as { deletionGracePeriodSeconds?: number } | undefined)?.deletionGracePeriodSeconds;
  return metadata?.deletionTimestamp !== undefined && !metadata.finalizers?.length && !graceful;
}

/** Our own writes that one informer does not show yet. */
export class PendingWrites {
  readonly #informer: Informer<KubeObject, string>;
  readonly #selects: (object: KubeObject) => boolean;
  readonly #hasOwnKeys: boolean;
  /** Resolves when all writes so far show. Events come in the order of the writes, so they are awaited in turn. */
  #all: Promise<void> | undefined;
  #latestAt = 0;

  constructor(informer: Informer<KubeObject, string>, selection: Selection, hasOwnKeys: boolean) {
    this.#informer = informer;
    this.#selects = matcher({ ...selection, namespace: undefined });
    this.#hasOwnKeys = hasOwnKeys;
  }

  /** Undefined if the cache shows every write since that time. It never rejects. */
  shownSince(since: number): Promise<void> | undefined {
    return this.#latestAt >= since ? this.#all : undefined;
  }

  /** Waits for the writes so far. Rejects with the informer's failure if it has one meanwhile. */
  async shownOrFailed({ signal }: ReadyOptions): Promise<void> {
    if (!this.#all) return;
    const done = new AbortController();
    const failed = this.#informer.until(() => false, { signal: done.signal, failFast: true });
    await abortable(Promise.race([this.#all, failed]), signal).finally(() => done.abort());
  }

  note(write: Write): void {
    const shows = this.#conditionFor(write);
    if (!this.#all && this.#informer.synced && shows()) return;
    this.#latestAt = performance.now();
    const deadline = this.#latestAt + GIVE_UP_MS;
    const earlier = this.#informer.status.error;
    const all = (this.#all ?? Promise.resolve()).then(async () => {
      await this.#waitFor(shows, deadline, earlier);
      if (this.#all === all) this.#all = undefined;
    });
    this.#all = all;
  }

  async #waitFor(shows: () => boolean, deadline: number, earlier: Error | undefined): Promise<void> {
    const informer = this.#informer;
    const over = (): boolean => {
      const { state, error } = informer.status;
      // A first snapshot that has failed since the write begins again after it, and so will show it.
      if (state === "syncing") return error instanceof KubeError && error !== earlier;
      return state === "stopped" || (state === "live" && performance.now() >= deadline);
    };
    while (!over() && !(informer.synced && shows())) {
      const tick = new AbortController();
      const timer = setTimeout(() => tick.abort(), 5000).unref();
      const unlisten = informer.onStatus(() => tick.abort());
      await informer.until(shows, { signal: tick.signal }).catch(() => {});
      unlisten();
      clearTimeout(timer);
    }
  }

  #conditionFor({ object, deleted }: Write): () => boolean {
    const { namespace, name = "", uid, resourceVersion } = object.metadata ?? {};
    const cached = (): KubeObject | undefined => {
      if (this.#hasOwnKeys) return uid ? this.#informer.list({ fieldSelector: `metadata.uid=${uid}` })[0] : undefined;
      const found = this.#informer.get(joinKey({ namespace, name }));
      return !uid || found?.metadata?.uid === uid ? found : undefined;
    };
    if (deleted) return () => !cached() || cached()?.metadata?.deletionTimestamp !== undefined;
    const reached = (): boolean => !isOlder(this.#informer.resourceVersion, resourceVersion);
    // If the cache ever shows such a state, something else keeps the object, as its spec does a namespace.
    if (isGone(object)) return () => !cached() || (isGone(cached()!) && reached());
    // A selector may hide the write, and then the cache never reaches its version.
    return object.kind && this.#selects(object) ? reached : () => reached() || !cached();
  }
}
