import { hasCode, KubeError } from "@kubeloom/client";
import { onAbort, reportError } from "@kubeloom/client/internal";
import type { CallOptions, Client, ErrorHandler, KubeObject, ResolvedName, Unstructured } from "@kubeloom/client";
import { InformerPool, type InformerLease, type Selection } from "@kubeloom/informer";
import { share } from "@kubeloom/informer/internal";
import { locate, type Location, type ObjectAddress } from "./address.ts";
import { failedReading, incompleteReading, readingOf, type Reading } from "./reading.ts";

/** Registered objects are being read from the server, and their owners are not woken. */
export interface Fallback {
  /** `limit`: there are `maxInformers` already. `failure`: the watch is forbidden or has fallen behind. */
  readonly reason: "limit" | "failure";
  /** The URL path of the collection or object that is not watched. */
  readonly path: string;
  readonly error?: Error | undefined;
}

export interface ObjectReaderOptions<Owner> {
  /**
   * Called for each owner of an object that is added, updated or deleted. Also called for all owners under a watch when
   * it syncs or recovers, since what they read from the server meanwhile may have changed again.
   */
  readonly onChange?: ((owner: Owner) => void) | undefined;
  /** Called once as each fallback begins. The default writes it to stderr. */
  readonly onFallback?: ((fallback: Fallback) => void) | undefined;
  /** Hears of a throw from `onChange` or `onFallback`. The default writes it to stderr. */
  readonly onError?: ErrorHandler | undefined;
  /** The most informers at one time. The default is 50. */
  readonly maxInformers?: number | undefined;
  /**
   * Whether an object gets an informer of its own, instead of sharing one that holds all of its kind in its namespace.
   * It must always answer the same for one address. The default is true for Secrets only.
   */
  readonly watchByName?: ((address: ObjectAddress) => boolean) | undefined;
  /** Stops the reader. */
  readonly signal?: AbortSignal | undefined;
}

/** A collection or a single object that is to be watched. */
interface Watch<Owner> {
  readonly path: string;
  readonly type: ResolvedName;
  readonly selection: Selection;
  /** By the key of the object that they registered. */
  readonly owners: Map<string, Set<Owner>>;
  /** Missing while the watch waits for one of the `maxInformers`. */
  informer?: InformerLease<Unstructured>;
}

interface Registration<Owner> {
  readonly watch: Watch<Owner>;
  readonly key: string;
}

const isSecret = ({ group, resource }: ObjectAddress): boolean => !group && resource === "secrets";

function fallbackToStderr({ path, error }: Fallback): void {
  console.error("kubeloom: reading %s from the server: %s", path, error?.message ?? "maxInformers is reached");
}

function throwToStderr(error: Error, description: string): void {
  console.error("kubeloom: %s threw", description, error);
}

/** Reads named objects: from a watch where a healthy one covers them, else from the server. */
export class ObjectReader<Owner = string> implements AsyncDisposable {
  /** The informers, for metrics. Leave their lifetimes to the reader. */
  readonly pool: InformerPool;
  readonly #client: Client;
  readonly #options: ObjectReaderOptions<Owner>;
  readonly #watches = new Map<string, Watch<Owner>>();
  /** Those past the limit, oldest first. */
  readonly #waiting = new Set<Watch<Owner>>();
  /** By owner and object path. */
  readonly #registrations = new Map<Owner, Map<string, Registration<Owner>>>();
  readonly #unlisten: (() => void) | undefined;
  #freeInformers: number;
  #stopped = false;

  constructor(client: Client, options: ObjectReaderOptions<Owner> = {}) {
    const { maxInformers = 50 } = options;
    if (!(maxInformers >= 0)) throw new RangeError("`maxInformers` must be a number from 0.");
    this.#client = client;
    this.#options = options;
    this.#freeInformers = maxInformers;
    // Failures are reported as fallbacks.
    this.pool = new InformerPool(client, { onError() {} });
    this.#unlisten = onAbort(options.signal, () => void this.stop());
  }

  /**
   * The object, deeply frozen, and its `Available` condition. It shows the client's own writes. It rejects only if the
   * signal aborts or the reader has stopped.
   */
  async get<T extends KubeObject = Unstructured>(
    address: ObjectAddress,
    { signal }: CallOptions = {},
  ): Promise<Reading<T>> {
    this.#throwIfStopped();
    signal?.throwIfAborted();
    if (!address.version || !address.resource || !address.name) return incompleteReading();
    try {
      const location = locate(address);
      const informer = this.#liveInformer(location);
      // `writesShown` gives a promise only while one of the client's own writes is not in the cache yet.
      const isCurrent = informer !== undefined && !informer.writesShown();
      if (isCurrent) return readingOf(informer.get(location.key) as T | undefined);
      return readingOf(share(await this.#client.resource<T>(location.type).get(address, { signal })));
    } catch (error) {
      signal?.throwIfAborted();
      return hasCode(error, "NOT_FOUND") ? readingOf<T>(undefined) : failedReading(error as Error);
    }
  }

  /** Whether a synced, live watch covers the object now. */
  isWatched(address: ObjectAddress): boolean {
    return this.#liveInformer(locate(address)) !== undefined;
  }

  #liveInformer({ path, collection }: Location): InformerLease<Unstructured> | undefined {
    const informer = (this.#watches.get(path) ?? this.#watches.get(collection))?.informer;
    return informer?.status.state === "live" ? informer : undefined;
  }

  /**
   * Wakes `owner` at each change of the object, which need not exist. It does not wait for the watch, and a repeat does
   * nothing. False means that the limit is reached: the watch then starts when another ends.
   */
  register(owner: Owner, address: ObjectAddress): boolean {
    this.#throwIfStopped();
    const location = locate(address);
    const { key, path } = location;
    const known = this.#registrations.get(owner)?.get(path);
    if (known) return known.watch.informer !== undefined;

    const watch = this.#watchFor(address, location);
    const isNew = watch.owners.size === 0;
    const owners = watch.owners.get(key) ?? new Set<Owner>();
    owners.add(owner);
    watch.owners.set(key, owners);
    const own = this.#registrations.get(owner) ?? new Map<string, Registration<Owner>>();
    own.set(path, { watch, key });
    this.#registrations.set(owner, own);
    if (isNew && !watch.informer) this.#fallBack({ reason: "limit", path: watch.path });
    return watch.informer !== undefined;
  }

  /** Does nothing if there is no such registration. An informer stops with its last one. */
  unregister(owner: Owner, address: ObjectAddress): void {
    this.#remove(owner, locate(address).path);
  }

  /** Makes these the owner's registrations, without interrupting the watches that it goes on needing. */
  replace(owner: Owner, addresses: Iterable<ObjectAddress>): void {
    const wanted = new Map([...addresses].map((address) => [locate(address).path, address]));
    for (const address of wanted.values()) this.register(owner, address);
    for (const path of this.#registrations.get(owner)?.keys() ?? []) {
      if (!wanted.has(path)) this.#remove(owner, path);
    }
  }

  /** Ends all of the owner's registrations. */
  release(owner: Owner): void {
    this.replace(owner, []);
  }

  #watchFor(address: ObjectAddress, { type, path: objectPath, collection }: Location): Watch<Owner> {
    const byName = (this.#options.watchByName ?? isSecret)(address);
    const path = byName ? objectPath : collection;
    const known = this.#watches.get(path);
    if (known) return known;
    const fieldSelector = byName ? `metadata.name=${address.name.replaceAll(/[\\,=]/g, "\\$&")}` : undefined;
    const watch: Watch<Owner> = {
      path,
      type,
      selection: { namespace: address.namespace, fieldSelector },
      owners: new Map(),
    };
    if (this.#freeInformers >= 1) this.#start(watch);
    else this.#waiting.add(watch);
    this.#watches.set(path, watch);
    return watch;
  }

  #start(watch: Watch<Owner>): void {
    const informer = this.pool.lease(watch.type, watch.selection);
    watch.informer = informer;
    this.#freeInformers--;
    // Events are ignored until the watch is live. At that moment each owner is woken once instead.
    let live = false;
    let failing = false;
    informer.subscribe(({ key, initial }) => {
      if (live && !initial) this.#wake(watch.owners.get(key) ?? []);
    });
    informer.onStatus(({ state, error }) => {
      live = state === "live";
      if (error && !failing) this.#fallBack({ reason: "failure", path: watch.path, error });
      failing = error !== undefined;
      if (live) this.#wake(new Set([...watch.owners.values()].flatMap((owners) => [...owners])));
    });
  }

  #remove(owner: Owner, path: string): void {
    const own = this.#registrations.get(owner);
    const registration = own?.get(path);
    if (!own || !registration) return;
    own.delete(path);
    if (own.size === 0) this.#registrations.delete(owner);
    const { watch, key } = registration;
    const owners = watch.owners.get(key)!;
    owners.delete(owner);
    if (owners.size === 0) watch.owners.delete(key);
    if (watch.owners.size > 0) return;

    this.#watches.delete(watch.path);
    const wasWaiting = this.#waiting.delete(watch);
    if (wasWaiting) return;
    watch.informer?.release();
    this.#freeInformers++;
    const [next] = this.#waiting;
    if (!next) return;
    this.#waiting.delete(next);
    this.#start(next);
  }

  #wake(owners: Iterable<Owner>): void {
    // A copy, since the callback may register and unregister.
    for (const owner of Array.from(owners)) {
      if (this.#registrations.has(owner)) this.#guarded(() => this.#options.onChange?.(owner));
    }
  }

  #fallBack(fallback: Fallback): void {
    this.#guarded(() => (this.#options.onFallback ?? fallbackToStderr)(fallback));
  }

  #guarded(callback: () => void): void {
    try {
      callback();
    } catch (thrown) {
      const error = thrown instanceof Error ? thrown : new Error(String(thrown));
      reportError(this.#options.onError ?? throwToStderr, error, "a callback of the object reader");
    }
  }

  #throwIfStopped(): void {
    if (this.#stopped) throw new KubeError("CLOSED", "The object reader has stopped.");
  }

  /** Stops every informer. The client stays open. */
  stop(): Promise<void> {
    this.#stopped = true;
    this.#unlisten?.();
    this.#registrations.clear();
    this.#watches.clear();
    this.#waiting.clear();
    return this.pool.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
