import { Indexer } from "@kubeloom/indexer";
import { rowMatcher, type Filter } from "./filter.ts";
import { comparer, firstInOrder, ORDERS, type Order } from "./order.ts";
import { clusterOf, type Row } from "./row.ts";
import { SortedList } from "./sorted-list.ts";

/** How many rows a walk in order may look at for each that it should find, before an index is the better way. */
const STEPS_PER_ROW = 8;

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
    // Of the fields that rows are sorted by, only this one can differ under one key: when the object was made anew.
    const moved = previous && (!row || row.metadata.creationTimestamp !== previous.metadata.creationTimestamp);
    for (const sorted of this.#sorted.values()) {
      if (moved) sorted.delete(previous);
      if (row) sorted.put(row);
    }
    return previous;
  }

  /** The way to get, from an index, all the rows that may pass a filter. Undefined if no index applies. */
  #indexLookup(filter: Filter): (() => Row[]) | undefined {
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

  #sortedBy(by: Order["by"]): SortedList<Row> {
    let sorted = this.#sorted.get(by);
    if (!sorted) {
      sorted = new SortedList(ORDERS[by], this.rows.list());
      this.#sorted.set(by, sorted);
    }
    return sorted;
  }

  /** Fills a page by going through the rows in order. Undefined if that would take more than `maxSteps` of them. */
  #walk(matches: (row: Row) => boolean, { order, after, count }: Page, maxSteps: number): Row[] | undefined {
    const found: Row[] = [];
    let steps = 0;
    const reachedEnd = this.#sortedBy(order.by).scan(after, order.descending, (row) => {
      if (matches(row)) found.push(row);
      steps++;
      return found.length < count && steps < maxSteps;
    });
    return reachedEnd || found.length === count ? found : undefined;
  }

  /** A filter that passes many rows fills a page from a short walk in order. One that passes few goes to an index. */
  find(filter: Filter, page: Page): Row[] {
    const { order, after, count } = page;
    const matches = rowMatcher(filter);
    const lookUp = this.#indexLookup(filter);
    if (!lookUp) return this.#walk(matches, page, Infinity)!;

    const mayFillPage = filter.name === undefined && count < this.rows.size;
    const walked = mayFillPage ? this.#walk(matches, page, STEPS_PER_ROW * count) : undefined;
    if (walked) return walked;

    const compare = comparer(order);
    const candidates = lookUp().filter((row) => matches(row) && (!after || compare(row, after) > 0));
    return firstInOrder(candidates, compare, count);
  }
}
