/** Calls `listener` at the first SIGTERM or SIGINT; a second one ends the process as usual. Returns the way to cancel. */
export function onTermination(listener: () => void): () => void {
  const cancel = (): void => void process.off("SIGTERM", handle).off("SIGINT", handle);
  const handle = (): void => {
    cancel();
    listener();
  };
  process.on("SIGTERM", handle).on("SIGINT", handle);
  return cancel;
}
