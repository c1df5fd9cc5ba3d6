import type { CallOptions } from "@kubeloom/client";
import { onAbort, reportError } from "@kubeloom/client/internal";
import { Indexer, matcher, objectKey, type Query } from "@kubeloom/indexer";
import { Informer, type Change, type InformerEvent, type Source, type SourceContext } from "@kubeloom/informer";
import type { CacheFeed, InformerStatus, Subscriber, Subscription } from "@kubeloom/informer";
import { share } from "@kubeloom/informer/internal";
import { withMetadata, type Resource } from "./resource.ts";

/** A watcher that is further behind than this, and than the table is large, starts again from a snapshot. */
const MIN_BACKLOG = 10_000;

export interface WatchOptions extends Query {
  readonly signal?: AbortSignal | undefined;
}

/** The reading side of a store. It is a feed for a controller, and a source for an informer with indexes. */
export interface ReadableStore<T> extends Source<T>, CacheFeed<T> {
  readonly description: string;
  readonly size: number;
  /** By `namespace/name`. */
  get(key: string): T | undefined;
  /** By `metadata.uid`. */
  getById(id: string): T | undefined;
  list(query?: Query): T[];
  /** A source of the objects that match. One that stops matching is removed from it. */
  select(query: Query): Source<T>;
  /** What is there now, then every change, for `for await`. Each call has a stream of its own. */
  watch(options?: WatchOptions): AsyncIterableIterator<InformerEvent<T>>;
}

interface TableOptions {
  readonly closed: AbortSignal | undefined;
  /** Gives no snapshot until `setFailure(undefined)`. */
  readonly held?: boolean | undefined;
}

interface Watcher<T> {
  readonly matches: (object: Resource) => boolean;
  /** Undefined when it needs a snapshot. */
  backlog: Change<T>[] | undefined;
  wake: (() => void) | undefined;
  /** The last failure that it heard of before its first snapshot. */
  toldWhileHeld?: Error;
}

/** Whether two objects are equal apart from one field. It compares by identity, so they must have been through `share`. */
function equalExcept<O extends object>(field: keyof O, a: O, b: O): boolean {
  for (const key in a) if (key !== field && a[key] !== b[key]) return false;
  return Object.keys(a).length === Object.keys(b).length;
}

/** Frozen objects by key and by id, and those who watch them. It applies no rules. */
export class Table<T extends Resource> implements ReadableStore<T> {
  readonly description: string;
  readonly closed: AbortSignal | undefined;
  readonly #byKey = new Indexer<T>();
  readonly #byId = new Map<string, T>();
  readonly #watchers = new Set<Watcher<T>>();
  /** Behind `subscribe` and `status`, from the first use of either. */
  #informer: Informer<T> | undefined;
  #version = 0;
  #held: boolean;
  #failure: Error | undefined;

  constructor(description: string, { closed, held = false }: TableOptions) {
    this.description = description;
    this.closed = closed;
    this.#held = held;
  }

  get size(): number {
    return this.#byKey.size;
  }

  get(key: string): T | undefined {
    return this.#byKey.get(key);
  }

  getById(id: string): T | undefined {
    return this.#byId.get(id);
  }

  list(query?: Query): T[] {
    return this.#byKey.list(query);
  }

  /** Stores a frozen copy under a new resourceVersion. If nothing differs, returns the stored object itself. */
  put(object: T): T {
    const key = objectKey(object);
    const previous = this.#byKey.get(key);
    const stored = share(withMetadata(object, { resourceVersion: String(this.#version + 1) }), previous);
    const metadata = stored.metadata!;
    if (
      previous &&
      equalExcept("metadata", stored, previous) &&
      equalExcept("resourceVersion", metadata, previous.metadata!)
    )
      return previous;
    this.#version++;
    this.#byKey.set(key, stored);
    if (metadata.uid) this.#byId.set(metadata.uid, stored);
    for (const watcher of this.#watchers) {
      if (watcher.matches(stored)) this.#tell(watcher, { type: "put", object: stored, frozen: true });
      else if (previous && watcher.matches(previous))
        this.#tell(watcher, { type: "remove", object: stored, frozen: true });
    }
    return stored;
  }

  remove(key: string): void {
    const object = this.#byKey.delete(key);
    if (!object) return;
    this.#byId.delete(object.metadata?.uid ?? "");
    for (const watcher of this.#watchers)
      if (watcher.matches(object)) this.#tell(watcher, { type: "remove", object, frozen: true });
  }

  /** Tells informers that the table may be behind, and why; or that it no longer is. */
  setFailure(error: Error | undefined): void {
    this.#failure = error;
    if (!error) this.#held = false;
    for (const watcher of this.#watchers)
      this.#tell(watcher, error ? { type: "interrupted", error } : { type: "resumed" });
  }

  #tell(watcher: Watcher<T>, change: Change<T>): void {
    watcher.backlog?.push(change);
    const isTooFarBehind = (watcher.backlog?.length ?? 0) > Math.max(MIN_BACKLOG, this.size);
    if (isTooFarBehind) watcher.backlog = undefined;
    watcher.wake?.();
    watcher.wake = undefined;
  }

  changes(context: SourceContext): AsyncIterable<readonly Change<T>[]> {
    return this.select({}).changes(context);
  }

  select(query: Query): Source<T> {
    const matches = matcher(query);
    const { description, closed } = this;
    return { description, closed, changes: ({ signal }) => this.#follow(query, matches, signal) };
  }

  #snapshot(query: Query): Change<T>[] {
    const puts = this.list(query).map((object): Change<T> => ({ type: "put", object, frozen: true }));
    return [{ type: "begin" }, ...puts, { type: "complete", resourceVersion: String(this.#version) }];
  }

  /** All that a watcher has yet to hear. */
  #takeBatch(watcher: Watcher<T>, query: Query): Change<T>[] {
    const error = this.#failure;
    if (this.#held) {
      if (!error || error === watcher.toldWhileHeld) return [];
      watcher.toldWhileHeld = error;
      return [{ type: "interrupted", error }];
    }
    const { backlog } = watcher;
    watcher.backlog = [];
    if (backlog) return backlog;
    const snapshot = this.#snapshot(query);
    if (error) snapshot.push({ type: "interrupted", error });
    return snapshot;
  }

  async *#follow(query: Query, matches: Watcher<T>["matches"], signal: AbortSignal): AsyncIterable<Change<T>[]> {
    const watcher: Watcher<T> = { matches, backlog: undefined, wake: undefined };
    this.#watchers.add(watcher);
    const unlisten = onAbort(signal, () => {
      this.#watchers.delete(watcher);
      watcher.wake?.();
    });
    try {
      while (!signal.aborted) {
        const batch = this.#takeBatch(watcher, query);
        if (batch.length > 0) {
          yield batch;
        } else {
          await new Promise<void>((resolve) => {
            watcher.wake = resolve;
          });
        }
      }
    } finally {
      unlisten();
      this.#watchers.delete(watcher);
    }
  }

  get #feed(): Informer<T> {
    // Whoever feeds the table reports its failures. A subscriber's own are reported here.
    const onError = (error: Error, what: string): void => {
      if (error !== this.#failure) reportError(undefined, error, what);
    };
    this.#informer ??= new Informer<T>(this, { onError });
    return this.#informer;
  }

  get status(): InformerStatus {
    return this.#feed.status;
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, options?: CallOptions): Subscription {
    return this.#feed.subscribe(subscriber, options);
  }

  watch({ signal, ...query }: WatchOptions = {}): AsyncIterableIterator<InformerEvent<T>> {
    // Whoever feeds the table reports its failures.
    const informer = new Informer<T>(this.select(query), { signal, onError() {} });
    const events = informer.status.state === "stopped" ? undefined : informer.events();
    const done = { done: true, value: undefined } as const;
    return {
      next: () => events?.next() ?? Promise.resolve(done),
      return: () => informer.stop().then(() => done),
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }
}
