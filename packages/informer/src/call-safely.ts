/** Calls a user's listener. If it throws, or returns a promise that rejects, `onFailure` hears and nobody else does. */
export function callSafely<T>(listener: (value: T) => unknown, value: T, onFailure: (cause: unknown) => void): void {
  try {
    const result = listener(value);
    if (result instanceof Promise) result.catch(onFailure);
  } catch (cause) {
    onFailure(cause);
  }
}
