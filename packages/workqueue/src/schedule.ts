import type { Entry } from "./entry.ts";

/** A longer timeout overflows, and fires at once. */
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

/** The delayed keys: a binary heap by due time, on one timer. */
export class Schedule<K> {
  readonly #heap: Entry<K>[] = [];
  readonly #onDue: (entry: Entry<K>) => void;
  #timer: NodeJS.Timeout | undefined;
  #firesAt = Infinity;

  constructor(onDue: (entry: Entry<K>) => void) {
    this.#onDue = onDue;
  }

  get size(): number {
    return this.#heap.length;
  }

  /** Adds the entry, or moves it if it is here already. */
  set(entry: Entry<K>, dueAt: number): void {
    entry.dueAt = dueAt;
    this.#settle(entry, entry.heapIndex < 0 ? this.#heap.length : entry.heapIndex);
    if (dueAt < this.#firesAt) this.#arm();
  }

  remove(entry: Entry<K>): void {
    const last = this.#heap.pop()!;
    if (last !== entry) this.#settle(last, entry.heapIndex);
    entry.heapIndex = -1;
    if (this.#heap.length === 0) this.#arm();
  }

  #arm(): void {
    clearTimeout(this.#timer);
    this.#firesAt = this.#heap[0]?.dueAt ?? Infinity;
    if (this.#firesAt === Infinity) return;
    const waitMs = Math.max(0, Math.ceil(this.#firesAt - performance.now()));
    this.#timer = setTimeout(() => this.#fire(), Math.min(waitMs, MAX_TIMEOUT_MS));
  }

  #fire(): void {
    const now = performance.now();
    for (let first = this.#heap[0]; first && first.dueAt <= now; first = this.#heap[0]) {
      this.remove(first);
      this.#onDue(first);
    }
    this.#arm();
  }

  /** Puts `entry` where it belongs, starting from the hole at `at`. */
  #settle(entry: Entry<K>, at: number): void {
    const heap = this.#heap;
    const fillFrom = (from: number): void => {
      (heap[at] = heap[from]!).heapIndex = at;
      at = from;
    };
    while (at > 0 && heap[(at - 1) >> 1]!.dueAt > entry.dueAt) fillFrom((at - 1) >> 1);
    heap[at] = entry;
    for (let child = 2 * at + 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && heap[child + 1]!.dueAt < heap[child]!.dueAt) child++;
      if (heap[child]!.dueAt >= entry.dueAt) break;
      fillFrom(child);
    }
    (heap[at] = entry).heapIndex = at;
  }
}
