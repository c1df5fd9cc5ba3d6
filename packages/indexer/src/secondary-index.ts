/** The values to file an object under. It must be pure: the same object always gives the same values. */
export type IndexFunction<T> = (object: T) => readonly string[];

export const NO_VALUES: readonly string[] = Object.freeze([]);

/** Store keys by index value. */
export class SecondaryIndex<T> {
  readonly valuesOf: IndexFunction<T>;
  // A lone key is held bare: most values of most indexes have one, and a Set costs 200 bytes.
  readonly #buckets = new Map<string, string | Set<string>>();

  constructor(valuesOf: IndexFunction<T>) {
    this.valuesOf = valuesOf;
  }

  keys(value: string): Iterable<string> {
    const bucket = this.#buckets.get(value);
    return typeof bucket === "string" ? [bucket] : (bucket ?? NO_VALUES);
  }

  count(value: string): number {
    const bucket = this.#buckets.get(value);
    return typeof bucket === "string" ? 1 : (bucket?.size ?? 0);
  }

  values(): string[] {
    return [...this.#buckets.keys()];
  }

  get distinct(): number {
    return this.#buckets.size;
  }

  /** Refiles `key` from the values of its old object to those of its new one. */
  move(key: string, from: readonly string[], to: readonly string[]): void {
    if (from.length === to.length && from.every((value, at) => value === to[at])) return;
    for (const value of from) this.#remove(value, key);
    for (const value of to) this.#add(value, key);
  }

  #add(value: string, key: string): void {
    const bucket = this.#buckets.get(value);
    if (bucket === undefined) this.#buckets.set(value, key);
    else if (typeof bucket !== "string") bucket.add(key);
    else if (bucket !== key) this.#buckets.set(value, new Set([bucket, key]));
  }

  #remove(value: string, key: string): void {
    const bucket = this.#buckets.get(value);
    const emptied = typeof bucket === "string" ? bucket === key : bucket?.delete(key) && bucket.size === 0;
    if (emptied) this.#buckets.delete(value);
  }
}
