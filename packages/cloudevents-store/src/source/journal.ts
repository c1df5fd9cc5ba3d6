/** All that a source keeps about one resource. */
export interface SourceRecord<T> {
  /** With its status. */
  readonly object: T;
  /** The highest generation that the agent is known to hold. On a tombstone: 1 if it confirmed, else 0. */
  readonly acknowledged: number;
  /** Set on a tombstone, whose object has only its metadata: when it was removed, in milliseconds since 1970. */
  readonly removedAt?: number | undefined;
}

/** Where a source's state outlives its process. Several sources may share one. All calls are synchronous. */
export interface Journal<T> {
  /** The records that others have written since the last call. The first call gives all. */
  read(): Iterable<SourceRecord<T>>;
  /** Stores records by `object.metadata.uid`. It is called only within `transaction`. */
  write(records: readonly SourceRecord<T>[]): void;
  /** Runs `work` while nobody else writes. Its writes are stored together, or not at all if it throws. */
  transaction(work: () => void): void;
  /** Forgets the tombstones made before this time. */
  expire(before: number): void;
}
