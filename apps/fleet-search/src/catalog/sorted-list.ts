const CHUNK = 256;

/** The first index at which `passed` is true, or `length`. It must be false before that, and true after. */
function firstWhere(length: number, passed: (index: number) => boolean): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passed(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** A set in order, kept in chunks so that a change moves few items. */
export class SortedList<T> {
  readonly #compare: (a: T, b: T) => number;
  readonly #chunks: T[][] = [];

  constructor(compare: (a: T, b: T) => number, items: readonly T[]) {
    this.#compare = compare;
    const sorted = items.toSorted(compare);
    for (let at = 0; at < sorted.length; at += CHUNK) this.#chunks.push(sorted.slice(at, at + CHUNK));
  }

  /** Where the item is or would be: at `index` in `chunk`, which is `#chunks[at]`. The list must not be empty. */
  #find(item: T): { at: number; chunk: T[]; index: number; found: boolean } {
    const chunks = this.#chunks;
    const at = firstWhere(chunks.length - 1, (each) => this.#compare(chunks[each]!.at(-1)!, item) >= 0);
    const chunk = chunks[at]!;
    const index = firstWhere(chunk.length, (each) => this.#compare(chunk[each]!, item) >= 0);
    return { at, chunk, index, found: index < chunk.length && this.#compare(chunk[index]!, item) === 0 };
  }

  /** Adds an item, or replaces its equal. */
  put(item: T): void {
    if (this.#chunks.length === 0) {
      this.#chunks.push([item]);
      return;
    }
    const { at, chunk, index, found } = this.#find(item);
    if (found) chunk[index] = item;
    else chunk.splice(index, 0, item);
    if (chunk.length > 2 * CHUNK) {
      const secondHalf = chunk.splice(CHUNK);
      this.#chunks.splice(at + 1, 0, secondHalf);
    }
  }

  delete(item: T): void {
    if (this.#chunks.length === 0) return;
    const { at, chunk, index, found } = this.#find(item);
    if (found) chunk.splice(index, 1);
    if (chunk.length === 0) this.#chunks.splice(at, 1);
  }

  /** Visits the items beyond `after`, until `visit` returns false. Tells whether it reached the end. */
  scan(after: T | undefined, descending: boolean, visit: (item: T) => boolean): boolean {
    if (this.#chunks.length === 0) return true;
    return descending ? this.#scanDown(after, visit) : this.#scanUp(after, visit);
  }

  #scanUp(after: T | undefined, visit: (item: T) => boolean): boolean {
    const chunks = this.#chunks;
    const start = after === undefined ? { at: 0, index: 0, found: false } : this.#find(after);
    const startIndex = start.found ? start.index + 1 : start.index;
    for (let at = start.at; at < chunks.length; at++) {
      const chunk = chunks[at]!;
      const first = at === start.at ? startIndex : 0;
      for (let index = first; index < chunk.length; index++) if (!visit(chunk[index]!)) return false;
    }
    return true;
  }

  #scanDown(after: T | undefined, visit: (item: T) => boolean): boolean {
    const chunks = this.#chunks;
    const start = after === undefined ? { at: chunks.length - 1, index: chunks.at(-1)!.length } : this.#find(after);
    for (let at = start.at; at >= 0; at--) {
      const chunk = chunks[at]!;
      const end = at === start.at ? start.index : chunk.length;
      for (let index = end - 1; index >= 0; index--) if (!visit(chunk[index]!)) return false;
    }
    return true;
  }
}
