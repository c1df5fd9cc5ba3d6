/** What is known of the events that a stored object came from. */
export interface Provenance {
  /** When the latest was made, by its sender's clock. */
  time: number | undefined;
  /** The ids of the last few. */
  readonly eventIds: string[];
  /** The finalizers that came with them, as opposed to those added here. */
  finalizers: readonly string[];
}

export interface Tombstone extends Readonly<Provenance> {
  readonly generation: number;
}

/** Remembers deleted ids for a while. */
export class Tombstones {
  /** Oldest first. */
  readonly #entries = new Map<string, { tombstone: Tombstone; expiresAt: number }>();
  readonly #lifeMs: number;
  #nextSweep = 0;

  constructor(lifeMs: number) {
    this.#lifeMs = lifeMs;
  }

  get(id: string): Tombstone | undefined {
    const entry = this.#entries.get(id);
    return entry && entry.expiresAt > performance.now() ? entry.tombstone : undefined;
  }

  set(id: string, tombstone: Tombstone): void {
    const now = performance.now();
    if (now > this.#nextSweep) {
      this.#nextSweep = now + this.#lifeMs / 10;
      for (const [old, { expiresAt }] of this.#entries) {
        if (expiresAt > now) break;
        this.#entries.delete(old);
      }
    }
    // Deleted first, so that the entry moves to the end.
    this.#entries.delete(id);
    this.#entries.set(id, { tombstone, expiresAt: now + this.#lifeMs });
  }
}
