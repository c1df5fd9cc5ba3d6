const SLICE_MS = 5;
const MAX_STRIDE = 16;

/** Keeps workers whose jobs never wait from holding up the event loop. */
export class TimeSlice {
  #startedAt: number | undefined;
  #checkedAt = 0;
  #turn: Promise<void> = Promise.resolve();
  /** Reading the clock costs as much as a trivial job, so it is read less often while jobs are trivial. */
  #stride = 1;
  #skip = 0;

  /** Call before each job. If the event loop is owed a turn, returns a promise of it. */
  owed(): Promise<void> | undefined {
    if (this.#skip-- > 0) return undefined;
    const now = performance.now();
    this.#stride = now - this.#checkedAt < 0.05 ? Math.min(this.#stride * 2, MAX_STRIDE) : 1;
    this.#checkedAt = now;
    this.#skip = 0;
    if (this.#startedAt === undefined) {
      this.#startedAt = now;
      this.#turn = new Promise((resolve) => {
        setImmediate(() => {
          this.#startedAt = undefined;
          resolve();
        });
      });
    }
    if (now - this.#startedAt >= SLICE_MS) return this.#turn;
    this.#skip = this.#stride - 1;
    return undefined;
  }
}
