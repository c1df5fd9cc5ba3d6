/** Calls each listener with a value. One that throws is reported, and harms no other. */
export class Listeners<T> {
  readonly #listeners = new Set<(value: T) => void>();
  readonly #report: (error: Error) => void;

  constructor(report: (error: Error) => void) {
    this.#report = report;
  }

  add(listener: (value: T) => void): () => void {
    const own = (value: T): void => listener(value);
    this.#listeners.add(own);
    return () => void this.#listeners.delete(own);
  }

  tell(value: T): void {
    // One that is added meanwhile knows of this already.
    for (const listener of Array.from(this.#listeners)) {
      try {
        if (this.#listeners.has(listener)) listener(value);
      } catch (cause) {
        this.#report(new Error("A listener threw.", { cause }));
      }
    }
  }

  clear(): void {
    this.#listeners.clear();
  }
}
