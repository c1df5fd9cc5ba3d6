import { checkKey, type Indexable } from "./keys.ts";
import { passes, termsOf, type Query, type Term } from "./query.ts";
import { NO_VALUES, SecondaryIndex, type IndexFunction } from "./secondary-index.ts";

/** Indexes that queries build for themselves. Past this many, the one unused for longest goes. */
const MAX_QUERY_INDEXES = 32;
/** Up to this many objects, a scan is as quick as an index. */
const SCAN_LIMIT = 32;

export interface IndexerOptions<T, I extends string> {
  readonly indexes?: Readonly<Record<I, IndexFunction<T>>> | undefined;
}

/** Objects by key, with secondary indexes. Stored objects must not be changed in place. */
export class Indexer<T extends Indexable, I extends string = never> {
  readonly #objects = new Map<string, T>();
  readonly #named = new Map<string, SecondaryIndex<T>>();
  /** Least recently used first. */
  readonly #forQueries = new Map<string, SecondaryIndex<T>>();
  #all: SecondaryIndex<T>[] = [];

  constructor({ indexes }: IndexerOptions<T, I> = {}) {
    for (const [name, valuesOf] of Object.entries<IndexFunction<T>>(indexes ?? {})) this.addIndex(name, valuesOf);
  }

  get size(): number {
    return this.#objects.size;
  }

  get(key: string): T | undefined {
    checkKey(key);
    return this.#objects.get(key);
  }

  keys(): IterableIterator<string> {
    return this.#objects.keys();
  }

  entries(): IterableIterator<[string, T]> {
    return this.#objects.entries();
  }

  /** Stores an object and returns the one that it replaces. If an index function throws, nothing has changed. */
  set(key: string, object: T): T | undefined {
    const previous = this.#objects.get(key);
    this.#refile(key, previous, object);
    this.#objects.set(key, object);
    return previous;
  }

  delete(key: string): T | undefined {
    const previous = this.#objects.get(key);
    this.#refile(key, previous, undefined);
    this.#objects.delete(key);
    return previous;
  }

  #refile(key: string, previous: T | undefined, next: T | undefined): void {
    if (this.#all.length === 0) return;
    const values = this.#all.map((index) => (next ? index.valuesOf(next) : NO_VALUES));
    this.#all.forEach((index, at) => index.move(key, previous ? index.valuesOf(previous) : NO_VALUES, values[at]!));
  }

  /** Adds an index over what is stored and what will be. Returns this indexer, typed to know the name. */
  addIndex<N extends string>(name: N, valuesOf: IndexFunction<T>): Indexer<T, I | N> {
    if (this.#named.has(name)) throw new Error(`There is an index called "${name}" already.`);
    this.#named.set(
      name,
      this.#build((object) => {
        const values = valuesOf(object);
        if (!Array.isArray(values)) throw new TypeError(`The function of index "${name}" must return an array.`);
        return values as readonly string[];
      }),
    );
    return this as Indexer<T, I | N>;
  }

  removeIndex(name: I): void {
    this.#drop(this.#named, name);
  }

  /** The function behind an index. */
  indexFunction(name: I): IndexFunction<T> {
    return this.#index(name).valuesOf;
  }

  byIndex(name: I, value: string): T[] {
    if (typeof value !== "string") throw new TypeError(`byIndex() takes an index's name, and then one string.`);
    const found: T[] = [];
    for (const key of this.#index(name).keys(value)) found.push(this.#objects.get(key) as T);
    return found;
  }

  keysByIndex(name: I, value: string): string[] {
    return [...this.#index(name).keys(value)];
  }

  /** The values that at least one object is filed under. */
  indexValues(name: I): string[] {
    return this.#index(name).values();
  }

  /**
   * The objects that match, in no set order. The first query by a namespace, label or field builds an index for it
   * with one scan. Later ones cost as much as their most selective term matches.
   */
  list(query?: Query): T[] {
    const terms = query === undefined ? [] : termsOf(query);
    if (terms.length === 0) return [...this.#objects.values()];
    const found: T[] = [];
    const narrowest = this.#narrowest(terms);
    if (!narrowest) {
      for (const object of this.#objects.values()) if (passes(object, terms)) found.push(object);
      return found;
    }
    const others = terms.filter((term) => term !== narrowest.term);
    for (const value of narrowest.values) {
      for (const key of narrowest.index.keys(value)) {
        const object = this.#objects.get(key) as T;
        if (passes(object, others)) found.push(object);
      }
    }
    return found;
  }

  /** The term that leaves the fewest candidates, if an index beats a scan. */
  #narrowest(terms: readonly Term[]): { term: Term; index: SecondaryIndex<T>; values: readonly string[] } | undefined {
    let best;
    let fewest = this.size;
    for (const term of terms.slice(0, MAX_QUERY_INDEXES)) {
      if (fewest <= SCAN_LIMIT) break;
      // An index does not hold the objects that lack the value.
      if (term.accepts(undefined) && !term.values) continue;
      const index = this.#indexFor(term);
      if (!term.values && index.distinct >= fewest) continue;
      const values = term.values ?? index.values().filter(term.accepts);
      const count = values.reduce((sum, value) => sum + index.count(value), 0);
      if (count < fewest) [best, fewest] = [{ term, index, values }, count];
    }
    return best;
  }

  #indexFor({ id, read }: Term): SecondaryIndex<T> {
    const index =
      this.#forQueries.get(id) ??
      this.#build((object) => {
        const value = read(object);
        return value === undefined ? NO_VALUES : [value];
      });
    this.#forQueries.delete(id);
    this.#forQueries.set(id, index);
    if (this.#forQueries.size > MAX_QUERY_INDEXES) this.#drop(this.#forQueries, this.#forQueries.keys().next().value!);
    return index;
  }

  #build(valuesOf: IndexFunction<T>): SecondaryIndex<T> {
    const index = new SecondaryIndex(valuesOf);
    for (const [key, object] of this.#objects) index.move(key, NO_VALUES, valuesOf(object));
    this.#all.push(index);
    return index;
  }

  #drop(indexes: Map<string, SecondaryIndex<T>>, name: string): void {
    this.#all = this.#all.filter((index) => index !== indexes.get(name));
    indexes.delete(name);
  }

  #index(name: string): SecondaryIndex<T> {
    const index = this.#named.get(name);
    if (!index)
      throw new Error(`There is no index called "${name}". Declare it under \`indexes\`, or call addIndex().`);
    return index;
  }
}
