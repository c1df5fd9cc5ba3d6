/**
 * Has a signal call `refresh` whenever it is asked whether it has aborted. A process that wakes from a pause may handle
 * its sockets before its timers, so a deadline that is only a timer would be noticed too late.
 */
export function refreshOnRead(signal: AbortSignal, refresh: () => unknown): void {
  const aborted = (): boolean => Reflect.get(AbortSignal.prototype, "aborted", signal);
  const refreshed = (): boolean => {
    if (!aborted()) refresh();
    return aborted();
  };
  Object.defineProperties(signal, {
    aborted: { get: refreshed },
    throwIfAborted: {
      value() {
        if (refreshed()) throw signal.reason;
      },
    },
  });
}
