import type { Subscription } from "./feed.ts";

/** Turns a subscription into an iterator. An event counts as handled when the next is asked for. */
export function iterate<Event>(
  subscribe: (subscriber: (event: Event) => Promise<void>) => Subscription,
): AsyncIterableIterator<Event> {
  const pulls: ((result: IteratorResult<Event>) => void)[] = [];
  const done = { done: true, value: undefined } as const;
  let offered: Event | undefined;
  let handled: (() => void) | undefined;
  let ended = false;

  const subscription = subscribe(
    (event) =>
      new Promise((resolve) => {
        const pull = pulls.shift();
        if (pull) pull({ value: event });
        else offered = event;
        if (pulls.length > 0) resolve();
        else handled = resolve;
      }),
  );
  subscription.onClose(() => {
    ended = true;
    for (const pull of pulls.splice(0)) pull(done);
  });

  return {
    next() {
      if (ended) return Promise.resolve(done);
      const value = offered;
      offered = undefined;
      if (value) return Promise.resolve({ value });
      handled?.();
      return new Promise((resolve) => pulls.push(resolve));
    },
    return() {
      subscription.unsubscribe();
      return Promise.resolve(done);
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
