import { hasCode, KubeError } from "@kubeloom/client";
import { onAbort } from "@kubeloom/client/internal";
import type { CallOptions, Client, KubeObject, ResolvedName, Unstructured } from "@kubeloom/client";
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
  readonly onError?: ((error: unknown) => void) | undefined;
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

/** One informer, or the wish for one, and who cares about which of its objects. */
interface Watch<Owner> {
  readonly path: string;
  readonly type: ResolvedName;
  readonly selection: Selection;
  readonly owners: Map<string, Set<Owner>>;
  lease?: InformerLease<Unstructured>;
}

interface Registration<Owner> {
  readonly watch: Watch<Owner>;
  readonly key: string;
}

const isSecret = ({ group, resource }: ObjectAddress): boolean => !group && resource === "secrets";

function fallbackToStderr({ path, error }: Fallback): void {
  console.error("kubeloom: reading %s from the server: %s", path, error?.message ?? "maxInformers is reached");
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
  #free: number;
  #stopped = false;

  constructor(client: Client, options: ObjectReaderOptions<Owner> = {}) {
    const { maxInformers = 50 } = options;
    if (!(maxInformers >= 0)) throw new RangeError("`maxInformers` must be a number from 0.");
    this.#client = client;
    this.#options = options;
    this.#free = maxInformers;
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
      const lease = this.#liveLease(location);
      if (lease && !lease.writesShown()) return readingOf(lease.get(location.key) as T | undefined);
      return readingOf(share(await this.#client.resource<T>(location.type).get(address, { signal })));
    } catch (error) {
      signal?.throwIfAborted();
      return hasCode(error, "NOT_FOUND") ? readingOf<T>(undefined) : failedReading(error as Error);
    }
  }

  /** Whether a synced, live watch covers the object now. */
  isWatched(address: ObjectAddress): boolean {
    return this.#liveLease(locate(address)) !== undefined;
  }

  #liveLease({ path, collection }: Location): InformerLease<Unstructured> | undefined {
    const lease = (this.#watches.get(path) ?? this.#watches.get(collection))?.lease;
    return lease?.status.state === "live" ? lease : undefined;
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
    if (known) return known.watch.lease !== undefined;

    const watch = this.#watchFor(address, location);
    const isNew = watch.owners.size === 0;
    watch.owners.set(key, (watch.owners.get(key) ?? new Set<Owner>()).add(owner));
    const own = this.#registrations.get(owner) ?? new Map<string, Registration<Owner>>();
    this.#registrations.set(owner, own.set(path, { watch, key }));
    if (isNew && !watch.lease) this.#fallBack({ reason: "limit", path: watch.path });
    return watch.lease !== undefined;
  }

  /** Does nothing if there is no such registration. An informer stops with its last one. */
  unregister(owner: Owner, address: ObjectAddress): void {
    this.#remove(owner, locate(address).path);
  }

  /** Makes these the owner's registrations, without interrupting the watches that it goes on needing. */
  replace(owner: Owner, addresses: Iterable<ObjectAddress>): void {
    const wanted = new Map([...addresses].map((address) => [locate(address).path, address]));
    for (const address of wanted.values()) this.register(owner, address);
    for (const path of this.#registrations.get(owner)?.keys() ?? []) if (!wanted.has(path)) this.#remove(owner, path);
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
    if (this.#free >= 1) this.#start(watch);
    else this.#waiting.add(watch);
    this.#watches.set(path, watch);
    return watch;
  }

  #start(watch: Watch<Owner>): void {
    const lease = (watch.lease = this.pool.lease(watch.type, watch.selection));
    this.#free--;
    // Until the watch is live, one call for each owner at that moment stands for all events.
    let live = false;
    let failing = false;
    lease.subscribe(({ key, initial }) => {
      if (live && !initial) this.#wake(watch.owners.get(key) ?? []);
    });
    lease.onStatus(({ state, error }) => {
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
    if (this.#waiting.delete(watch)) return;
    watch.lease?.release();
    this.#free++;
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) this.#start(next);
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
    } catch (error) {
      if (this.#options.onError) this.#options.onError(error);
      else console.error("kubeloom: a callback of the object reader threw", error);
    }
  }

  #throwIfStopped(): void {
    if (this.#stopped) throw new KubeError("CLOSED", "The object reader has stopped.");
  }

  /** Stops every informer. The client stays open. */
  stop(): Promise<void> {
    this.#stopped = true;
    this.#unlisten?.();
    for (const each of [this.#registrations, this.#watches, this.#waiting]) each.clear();
    return this.pool.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
