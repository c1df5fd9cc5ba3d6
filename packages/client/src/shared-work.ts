import { abortable } from "./abort.ts";

/** Work that several callers wait for. It is cancelled when the last of them gives up. */
export class SharedWork<T> {
  /** It has ended or been cancelled, so a new caller needs new work. */
  over = false;
  readonly #cancel = new AbortController();
  readonly #result: Promise<T>;
  #waiting = 0;

  constructor(work: (signal: AbortSignal) => Promise<T>) {
    this.#result = work(this.#cancel.signal).finally(() => {
      this.over = true;
    });
  }

  async wait(signal: AbortSignal | undefined): Promise<T> {
    this.#waiting++;
    try {
      return await abortable(this.#result, signal);
    } finally {
      this.#waiting--;
      if (this.#waiting === 0 && !this.over) {
        this.over = true;
        this.#cancel.abort();
      }
    }
  }
}
