import { Indexer } from "@kubeloom/indexer";
import { rowMatcher, type Filter } from "./filter.ts";
import { comparer, firstInOrder, ORDERS, type Order } from "./order.ts";
import { clusterOf, type Row } from "./row.ts";
import { SortedList } from "./sorted-list.ts";

export interface Page {
  readonly order: Order;
  /** The last row of the page before. */
  readonly after?: Row | undefined;
  readonly count: number;
}

/** One kind's rows from every cluster, indexed and in order. */
export class Shelf {
  readonly rows = new Indexer<Row, "cluster" | "name">({
    indexes: { cluster: (row) => [clusterOf(row)], name: (row) => [row.metadata.name] },
  });
  /** Each is built at its first use, and kept up from then on. */
  readonly #sorted = new Map<Order["by"], SortedList<Row>>();

  /** Stores a row, or with none removes it. Returns the one that was there. */
  put(key: string, row: Row | undefined): Row | undefined {
    const previous = row ? this.rows.set(key, row) : this.rows.delete(key);
    const moved = previous && (!row || row.metadata.creationTimestamp !== previous.metadata.creationTimestamp);
    for (const sorted of this.#sorted.values()) {
      if (moved) sorted.delete(previous);
      if (row) sorted.put(row);
    }
    return previous;
  }

  /** The rows that an index leaves of a filter. Undefined if none applies. */
  #narrower(filter: Filter): (() => Row[]) | undefined {
    const { name, nameContains, clusters, namespace, labelSelector, fieldSelector } = filter;
    if (name !== undefined) return () => this.rows.byIndex("name", name);
    if (clusters) return () => [...clusters].flatMap((cluster) => this.rows.byIndex("cluster", cluster));
    if (namespace || labelSelector || fieldSelector)
      return () => this.rows.list({ namespace, labelSelector, fieldSelector });
    if (!nameContains) return undefined;
    const part = nameContains.toLowerCase();
    // Reading the names alone is much quicker than reaching each through its row.
    const names = (): string[] => this.rows.indexValues("name").filter((each) => each.toLowerCase().includes(part));
    return () => names().flatMap((each) => this.rows.byIndex("name", each));
  }

  /** A filter that passes many rows fills a page from a short walk in order. One that passes few goes to an index. */
  find(filter: Filter, { order, after, count }: Page): Row[] {
    const matches = rowMatcher(filter);
    const narrow = this.#narrower(filter);
    if (!narrow || (filter.name === undefined && count < this.rows.size)) {
      const sorted = this.#sorted.get(order.by) ?? new SortedList(ORDERS[order.by], this.rows.list());
      this.#sorted.set(order.by, sorted);
      const found: Row[] = [];
      let steps = narrow ? 8 * count : Infinity;
      const ended = sorted.scan(
        after,
        order.descending,
        (row) => !(matches(row) && found.push(row) === count) && --steps > 0,
      );
      if (ended || found.length === count) return found;
    }
    const compare = comparer(order);
    const candidates = narrow!().filter((row) => matches(row) && (!after || compare(row, after) > 0));
    return firstInOrder(candidates, compare, count);
  }
}
