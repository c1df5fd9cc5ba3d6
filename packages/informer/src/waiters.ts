import { onAbort } from "@kubeloom/client/internal";

/** Promises that wait for conditions, which are checked again at each `notify()`. */
export class Waiters {
  #checks: Set<() => void> | undefined;

  /** Resolves when `condition` is true. Rejects with what it throws, or on abort with what `aborted` makes. */
  until(
    condition: () => boolean,
    signal: AbortSignal | undefined,
    aborted = (): unknown => signal?.reason,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      if (condition()) return resolve();
      const checks = (this.#checks ??= new Set());
      const check = (): void => {
        try {
          if (!condition()) return;
          resolve();
        } catch (error) {
          reject(error as Error);
        }
        checks.delete(check);
        unlisten();
      };
      checks.add(check);
      const unlisten = onAbort(signal, () => {
        checks.delete(check);
        reject(aborted() as Error);
      });
    });
  }

  notify(): void {
    if (this.#checks?.size) for (const check of this.#checks) check();
  }
}
