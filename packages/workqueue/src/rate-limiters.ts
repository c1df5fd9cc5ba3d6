/** Decides how long a key waits before it is retried. `failures` counts this one, so it starts at 1. */
export type RateLimiter<K = unknown> = (failures: number, key: K) => number;

/** Doubles the wait with each failure of a key: from 5 ms to 1000 s by default. */
export function exponentialBackoff({ baseMs = 5, maxMs = 1_000_000 } = {}): RateLimiter {
  return (failures) => Math.min(baseMs * 2 ** Math.min(failures - 1, 64), maxMs);
}

/** Spaces out the retries of all keys together: 10 a second after a burst of 100 by default. */
export function tokenBucket({ perSecond = 10, burst = 100 } = {}): RateLimiter {
  if (!(perSecond > 0)) throw new RangeError(`perSecond must be above 0, not ${perSecond}.`);
  let tokens = burst;
  let counted = performance.now();
  return () => {
    const now = performance.now();
    tokens = Math.min(burst, tokens + ((now - counted) * perSecond) / 1000) - 1;
    counted = now;
    return tokens >= 0 ? 0 : (-tokens * 1000) / perSecond;
  };
}

/** Waits as long as the strictest of the limiters asks. */
export function longestOf<K>(...limiters: readonly RateLimiter<K>[]): RateLimiter<K> {
  return (failures, key) => Math.max(0, ...limiters.map((limiter) => limiter(failures, key)));
}
