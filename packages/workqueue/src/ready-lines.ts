import type { Entry } from "./entry.ts";
import { Heap, type HeapNode } from "./heap.ts";

/** After this many keys in a row have overtaken the one that has waited longest, that one goes next. */
const MAX_OVERTAKES = 9;

/** The keys of one priority, linked by `before` and `after`. */
interface Line<K> extends HeapNode {
  first: Entry<K> | undefined;
  last: Entry<K> | undefined;
}

/** The keys that wait for a worker: one first-in, first-out line per priority in use. */
export class ReadyLines<K> {
  /** By priority. None is empty. */
  readonly #lines = new Map<number, Line<K>>();
  readonly #highestFirst = new Heap<Line<K>>();
  /** The ends of a list of all keys in order of arrival, linked by `older` and `newer`. */
  #oldest: Entry<K> | undefined;
  #newest: Entry<K> | undefined;
  #overtakes = 0;
  size = 0;

  push(entry: Entry<K>): void {
    const line = this.#lines.get(entry.priority) ?? this.#openLine(entry.priority);
    entry.before = line.last;
    if (line.last) line.last.after = entry;
    else line.first = entry;
    line.last = entry;

    entry.older = this.#newest;
    if (this.#newest) this.#newest.newer = entry;
    else this.#oldest = entry;
    this.#newest = entry;
    this.size++;
  }

  #openLine(priority: number): Line<K> {
    const line: Line<K> = { rank: 0, heapIndex: -1, first: undefined, last: undefined };
    this.#lines.set(priority, line);
    this.#highestFirst.set(line, -priority);
    return line;
  }

  remove(entry: Entry<K>): void {
    const { before, after, older, newer } = entry;
    const line = this.#lines.get(entry.priority)!;
    if (before) before.after = after;
    else line.first = after;
    if (after) after.before = before;
    else line.last = before;
    if (!line.first) {
      this.#lines.delete(entry.priority);
      this.#highestFirst.remove(line);
    }

    if (older) older.newer = newer;
    else this.#oldest = newer;
    if (newer) newer.older = older;
    else this.#newest = older;
    entry.before = undefined;
    entry.after = undefined;
    entry.older = undefined;
    entry.newer = undefined;
    this.size--;
  }

  shift(): Entry<K> | undefined {
    let entry = this.#highestFirst.first?.first;
    if (!entry) return undefined;
    if (this.#lines.size === 1) {
      this.#overtakes = 0;
    } else if (this.#overtakes++ === MAX_OVERTAKES) {
      this.#overtakes = 0;
      entry = this.#oldest!;
    }
    this.remove(entry);
    return entry;
  }
}
