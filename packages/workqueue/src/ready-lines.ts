import type { Entry } from "./entry.ts";

/** After this many keys in a row have overtaken the one that has waited longest, that one goes next. */
const MAX_OVERTAKES = 9;

interface Line<K> {
  readonly priority: number;
  first: Entry<K> | undefined;
  last: Entry<K> | undefined;
}

/** The keys that wait for a worker: one first-in, first-out line per priority in use. */
export class ReadyLines<K> {
  /** Highest priority first. None is empty. */
  readonly #lines: Line<K>[] = [];
  #arrivals = 0;
  #overtakes = 0;
  size = 0;

  #position(priority: number): number {
    let low = 0;
    let high = this.#lines.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#lines[middle]!.priority > priority) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  push(entry: Entry<K>): void {
    const at = this.#position(entry.priority);
    const line = this.#lines[at];
    if (line?.priority === entry.priority) {
      entry.before = line.last;
      line.last = line.last!.after = entry;
    } else {
      this.#lines.splice(at, 0, { priority: entry.priority, first: entry, last: entry });
    }
    entry.arrival = this.#arrivals++;
    this.size++;
  }

  remove(entry: Entry<K>): void {
    const at = this.#position(entry.priority);
    const line = this.#lines[at]!;
    if (entry.before) entry.before.after = entry.after;
    else line.first = entry.after;
    if (entry.after) entry.after.before = entry.before;
    else line.last = entry.before;
    entry.before = entry.after = undefined;
    if (!line.first) this.#lines.splice(at, 1);
    this.size--;
  }

  shift(): Entry<K> | undefined {
    let entry = this.#lines[0]?.first;
    if (!entry) return undefined;
    if (this.#lines.length === 1) {
      this.#overtakes = 0;
    } else if (this.#overtakes++ === MAX_OVERTAKES) {
      this.#overtakes = 0;
      for (const { first } of this.#lines) if (first!.arrival < entry.arrival) entry = first!;
    }
    this.remove(entry);
    return entry;
  }
}
