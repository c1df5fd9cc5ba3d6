import { describeKind } from "@kubeloom/client/internal";
import type { Subscription } from "@kubeloom/informer";
import type { KindName, MultiCluster } from "@kubeloom/multicluster";
import type { Filter } from "./filter.ts";
import { comparer, firstInOrder } from "./order.ts";
import { toRow, type Row } from "./row.ts";
import { Shelf, type Page } from "./shelf.ts";

export interface RowChange {
  readonly key: string;
  /** Undefined if it has gone. */
  readonly row: Row | undefined;
  readonly previous: Row | undefined;
  /** Whether the row is from a cluster's first list. */
  readonly initial: boolean;
}

interface Followed {
  readonly type: KindName;
  readonly shelf: Shelf;
  readonly subscription: Subscription;
  /**
   * A cluster is live a moment before the subscription has delivered all its objects, and until then a search would
   * miss some. These are the clusters in that gap, each with the time at which it went live.
   */
  readonly arriving: Map<string, Date>;
}

/** The memory backend: what the fleet holds, ready to be searched. Searching it never starts a watch. */
export class Catalog {
  readonly #fleet: MultiCluster;
  readonly #kinds = new Map<string, Followed>();
  readonly #listeners = new Set<(change: RowChange) => void>();
  readonly #statusListeners = new Set<() => void>();
  /** A watch has a new `since` each time that it goes live. These have been seen, so that each is waited for once. */
  readonly #seenLive = new WeakSet<Date>();

  constructor(fleet: MultiCluster) {
    this.#fleet = fleet;
    fleet.onStatus((cluster) => this.#noteStatus(cluster));
  }

  #noteStatus(cluster: string): void {
    for (const resource of this.#fleet.status(cluster)?.resources ?? []) {
      const followed = this.#kinds.get(describeKind(resource));
      if (!followed || resource.state !== "live" || this.#seenLive.has(resource.since)) continue;
      this.#seenLive.add(resource.since);
      const alreadyWaiting = followed.arriving.size > 0;
      followed.arriving.set(cluster, resource.since);
      // It rejects only when the fleet has stopped.
      if (!alreadyWaiting) this.#awaitArrivals(followed).catch(() => {});
    }
    this.#tellStatus();
  }

  async #awaitArrivals({ arriving, subscription }: Followed): Promise<void> {
    while (arriving.size > 0) {
      const due = [...arriving];
      await subscription.caughtUp();
      for (const [cluster, since] of due) {
        // A cluster that went live again during the wait has a newer time, and stays for the next round.
        if (arriving.get(cluster) === since) arriving.delete(cluster);
      }
      this.#tellStatus();
    }
  }

  #tellStatus(): void {
    for (const listener of this.#statusListeners) listener();
  }

  /** The clusters that are live for a kind, but whose objects cannot all be found here yet. */
  arriving(type: KindName): ReadonlyMap<string, unknown> | undefined {
    return this.#kinds.get(describeKind(type))?.arriving;
  }

  /** Hears when a cluster's status, or what is arriving, may have changed. Returns the way to stop. */
  onStatus(listener: () => void): () => void {
    this.#statusListeners.add(listener);
    return () => void this.#statusListeners.delete(listener);
  }

  /** Every kind that has been followed. */
  get kinds(): KindName[] {
    return [...this.#kinds.values()].map(({ type }) => type);
  }

  /** Takes in a kind, from whichever clusters watch it. */
  follow({ apiVersion, kind }: KindName): void {
    const type = { apiVersion, kind };
    if (this.#kinds.has(describeKind(type))) return;
    const shelf = new Shelf();
    const subscription = this.#fleet.feed(type).subscribe(({ type, key, cluster, object, initial = false }) => {
      const row = type === "delete" ? undefined : toRow(cluster, object);
      const previous = shelf.put(key, row);
      const change = { key, row, previous, initial };
      for (const listener of this.#listeners) listener(change);
    });
    this.#kinds.set(describeKind(type), { type, shelf, subscription, arriving: new Map() });
  }

  /** Resolves when it has all that the clusters' caches hold now. */
  async caughtUp(signal: AbortSignal): Promise<void> {
    await Promise.all([...this.#kinds.values()].map(({ subscription }) => subscription.caughtUp({ signal })));
  }

  /** Returns the way to stop. */
  onChange(listener: (change: RowChange) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  rows(type: KindName): Shelf["rows"] | undefined {
    return this.#kinds.get(describeKind(type))?.shelf.rows;
  }

  find(kinds: readonly KindName[], filter: Filter, page: Page): Row[] {
    const found = kinds.map((type) => this.#kinds.get(describeKind(type))?.shelf.find(filter, page) ?? []);
    return found.length === 1 ? found[0]! : firstInOrder(found.flat(), comparer(page.order), page.count);
  }
}
