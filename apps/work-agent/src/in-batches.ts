const BATCH = 8;

/** Maps items through requests whose order does not matter, a few at a time. */
export async function inBatches<T, R>(items: readonly T[], request: (item: T, at: number) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let start = 0; start < items.length; start += BATCH) {
    const batch = items.slice(start, start + BATCH).map((item, at) => request(item, start + at));
    results.push(...(await Promise.all(batch)));
  }
  return results;
}
