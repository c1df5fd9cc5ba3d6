import type { ErrorHandler } from "@kubeloom/client";
import { callSafely, reportError } from "@kubeloom/client/internal";

/** Calls each listener with a value. One that throws is reported, and harms no other. */
export class Listeners<T> {
  readonly #listeners = new Set<(value: T) => void>();
  readonly #description: string;
  readonly #onError: ErrorHandler | undefined;

  constructor(description: string, onError: ErrorHandler | undefined) {
    this.#description = description;
    this.#onError = onError;
  }

  /** The listener first hears the `past` values. Returns the way to stop. */
  add(listener: (value: T) => void, past: readonly T[] = []): () => void {
    const report = (cause: unknown): void =>
      reportError(this.#onError, new Error("A listener threw.", { cause }), this.#description);
    const safe = (value: T): void => {
      if (this.#listeners.has(safe)) callSafely(listener, value, report);
    };
    this.#listeners.add(safe);
    for (const value of past) safe(value);
    return () => void this.#listeners.delete(safe);
  }

  tell(value: T): void {
    // A copy, since one that is added meanwhile knows of this already.
    for (const listener of Array.from(this.#listeners)) listener(value);
  }

  clear(): void {
    this.#listeners.clear();
  }
}
