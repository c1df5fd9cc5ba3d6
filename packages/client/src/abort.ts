import { timerMs } from "@kubeloom/workqueue/internal";

/** Settles as the promise does, or rejects with the signal's reason as soon as that aborts. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const cancel = onAbort(signal, () => reject(signal.reason as Error));
    void promise.then(resolve, reject).then(cancel);
  });
}

/** Waits, and rejects with the signal's reason as soon as that aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer;
  try {
    await abortable(new Promise((resolve) => (timer = setTimeout(resolve, timerMs(ms)))), signal);
  } finally {
    clearTimeout(timer);
  }
}

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

function tellListeners(this: AbortSignal): void {
  listeners.get(this)?.forEach((listener) => listener());
}

/**
 * Calls `listener` when the signal aborts, or now if it has. Returns the way to cancel that. Any number of calls share
 * one event listener, so that one signal can govern thousands of things with no warning of a leak.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => {};
  const own = listeners.get(signal) ?? new Set();
  if (own.size === 0) {
    listeners.set(signal, own);
    signal.addEventListener("abort", tellListeners, { once: true });
  }
  own.add(listener);
  return () => {
    // Node never frees a signal from AbortSignal.any() while it has a listener.
    if (own.delete(listener) && own.size === 0) signal.removeEventListener("abort", tellListeners);
  };
}

/** Calls `stop` when the caller's signal aborts. Once `stopped` has aborted, nothing is left on the caller's signal. */
export function stopOnAbort(signal: AbortSignal | undefined, stopped: AbortSignal, stop: () => unknown): void {
  const unlisten = onAbort(signal, () => void stop());
  onAbort(stopped, unlisten);
}

/** Runs work with a signal that aborts when any of these does. Unlike `AbortSignal.any()`, it leaves nothing on them. */
export async function withAnySignal<T>(
  signals: readonly (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const any = new AbortController();
  const cancels = signals.map((signal) => onAbort(signal, () => any.abort(signal?.reason)));
  try {
    return await work(any.signal);
  } finally {
    for (const cancel of cancels) cancel();
  }
}
