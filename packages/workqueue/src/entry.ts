/** All that the queue knows of a key. */
export class Entry<K> {
  readonly key: K;
  /**
   * What is asked of the key's next run. A "due" entry is in the ready lines unless it is `running`, in which case it
   * joins them when that run ends. A "delayed" one is in the schedule.
   */
  next: "none" | "delayed" | "due" = "none";
  /** Being worked on, or held after that. */
  running = false;
  hold: Promise<unknown> | undefined = undefined;
  priority = 0;

  /** Kept by the ready lines. */
  before: Entry<K> | undefined = undefined;
  after: Entry<K> | undefined = undefined;
  older: Entry<K> | undefined = undefined;
  newer: Entry<K> | undefined = undefined;

  /** Kept by the schedule. */
  rank = 0;
  heapIndex = -1;
  /** The latest that debouncing may move its run to. */
  deadline = 0;

  /** When it became ready. Set only where there are hooks to report it to. */
  readyAt = 0;

  constructor(key: K) {
    this.key = key;
  }
}
