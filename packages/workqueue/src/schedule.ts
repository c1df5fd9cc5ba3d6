import type { Entry } from "./entry.ts";
import { Heap } from "./heap.ts";

/** A delay for a timer, which would fire at once if given more than 24 days. */
export function timerMs(ms: number): number {
  return Math.min(ms, 2 ** 31 - 1);
}

/** The delayed keys, ranked by the time that they are due, on one timer. */
export class Schedule<K> {
  readonly #heap = new Heap<Entry<K>>();
  readonly #onDue: (entry: Entry<K>) => void;
  #timer: NodeJS.Timeout | undefined;
  #firesAt = Infinity;

  constructor(onDue: (entry: Entry<K>) => void) {
    this.#onDue = onDue;
  }

  get size(): number {
    return this.#heap.size;
  }

  dueAt(entry: Entry<K>): number {
    return entry.rank;
  }

  /** Adds the entry, or moves it if it is here already. */
  set(entry: Entry<K>, dueAt: number): void {
    this.#heap.set(entry, dueAt);
    if (dueAt < this.#firesAt) this.#arm();
  }

  remove(entry: Entry<K>): void {
    this.#heap.remove(entry);
    if (this.#heap.size === 0) this.#arm();
  }

  #arm(): void {
    clearTimeout(this.#timer);
    this.#firesAt = this.#heap.first?.rank ?? Infinity;
    if (this.#firesAt === Infinity) return;
    const waitMs = Math.max(0, Math.ceil(this.#firesAt - performance.now()));
    this.#timer = setTimeout(() => this.#fire(), timerMs(waitMs));
  }

  #fire(): void {
    const now = performance.now();
    for (let first = this.#heap.first; first && first.rank <= now; first = this.#heap.first) {
      this.remove(first);
      this.#onDue(first);
    }
    this.#arm();
  }
}
