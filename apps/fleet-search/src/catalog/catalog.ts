import { describeKind } from "@kubeloom/client";
import type { FeedSubscription, KindName, MultiCluster } from "@kubeloom/multicluster";
import type { Filter } from "./filter.ts";
import { comparer, firstInOrder } from "./order.ts";
import { toRow, type Row } from "./row.ts";
import { Shelf, type Page } from "./shelf.ts";

export interface RowChange {
  readonly key: string;
  /** Undefined if it has gone. */
  readonly row: Row | undefined;
  readonly previous: Row | undefined;
  /** It comes of a first sync. */
  readonly initial: boolean;
}

/** The memory backend: what the fleet holds, ready to be searched. Searching it never starts a watch. */
export class Catalog {
  readonly #fleet: MultiCluster;
  readonly #kinds = new Map<string, { type: KindName; shelf: Shelf; subscription: FeedSubscription }>();
  readonly #listeners = new Set<(change: RowChange) => void>();

  constructor(fleet: MultiCluster) {
    this.#fleet = fleet;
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
      const change = { key, row, previous: shelf.put(key, row), initial };
      for (const listener of this.#listeners) listener(change);
    });
    this.#kinds.set(describeKind(type), { type, shelf, subscription });
  }

  /** Resolves when it has all that the clusters' caches hold now. */
  async caughtUp(signal: AbortSignal): Promise<void> {
    await Promise.all([...this.#kinds.values()].map(({ subscription }) => subscription.ready({ signal })));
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
