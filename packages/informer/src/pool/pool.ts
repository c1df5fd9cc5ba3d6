import { KubeError } from "@kubeloom/client";
import { checkResourceName, describeKind, groupOf, onAbort, stopOnAbort } from "@kubeloom/client/internal";
import type {
  Client,
  Editable,
  Kind,
  KubeObject,
  ResourceName,
  ResourceWrite,
  Unstructured,
  Write,
} from "@kubeloom/client";
import { splitKey, type IndexFunction, type Query } from "@kubeloom/indexer";
import { checkNamespace, checkQuery } from "@kubeloom/indexer/internal";
import type { InformerStatus } from "../cache.ts";
import { Informer } from "../informer.ts";
import { checkClient, listWatch } from "../list-watch/list-watch.ts";
import { checkSelection, type CheckedSelection, type ListWatchTuning, type Selection } from "../list-watch/options.ts";
import { addTo } from "../multimap.ts";
import type { Source } from "../source.ts";
import { InformerLease } from "./lease.ts";
import { SharedInformer } from "./shared-informer.ts";

export interface KindSettings<T extends KubeObject = Unstructured> extends ListWatchTuning {
  readonly key?: ((object: T) => string) | undefined;
  readonly transform?: ((object: Editable<T>) => T) | undefined;
}

/** The settings apply to every kind, unless `configure()` gives one its own. */
export interface PoolOptions extends KindSettings {
  /** Limits the pool to one namespace, for leases and reads that name none. */
  readonly namespace?: string | undefined;
  /** Reads wait for this client's writes, under any path. By default they wait for the pool's client's, at its URL. */
  readonly writesFrom?: Client | undefined;
  readonly onError?: ((error: Error, description: string) => void) | undefined;
  /** Stops the pool. */
  readonly signal?: AbortSignal | undefined;
}

export interface LeaseOptions<T, I extends string> extends Selection {
  readonly indexes?: Readonly<Record<I, IndexFunction<T>>> | undefined;
  /** Releases the lease. */
  readonly signal?: AbortSignal | undefined;
}

export interface ReadOptions {
  readonly metadataOnly?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

export interface PooledInformer {
  readonly type: ResourceName;
  readonly description: string;
  readonly status: InformerStatus;
  readonly synced: boolean;
  /** Whether a lease holds it. If not, only the pool's own reads have asked for it. */
  readonly leased: boolean;
  /** 0 until it has synced. */
  readonly size: number;
}

/** Shares informers by resource, namespace, selectors and form. One starts at its first lease and stops at its last. */
export class InformerPool implements AsyncDisposable {
  #client: Client;
  readonly #options: PoolOptions;
  readonly #settings: { readonly type: ResourceName; readonly settings: KindSettings }[] = [];
  /** By API version and selection. Each holds the few resources that have those in common. */
  readonly #shared = new Map<string, Set<SharedInformer>>();
  /** By API group and namespace: where a write looks for the informers that it concerns. */
  readonly #byScope = new Map<string, Set<SharedInformer>>();
  readonly #withWrites = new Set<SharedInformer>();
  readonly #stopping = new AbortController();
  #unlistenWrites: () => void;

  constructor(client: Client, options: PoolOptions = {}) {
    checkClient(client);
    if (typeof options !== "object") throw new TypeError("Expected options such as { namespace }.");
    if (options.namespace) checkNamespace(options.namespace);
    this.#client = client;
    this.#options = options;
    this.#unlistenWrites = this.#listenForWrites();
    stopOnAbort(options.signal, this.#stopping.signal, () => this.stop());
  }

  get client(): Client {
    return this.#client;
  }

  /** The informers that run now. */
  get informers(): PooledInformer[] {
    return this.#all().map(({ type, informer, leases }) => {
      const { description, status, synced } = informer;
      return { type, description, status, synced, leased: leases > 0, size: synced ? informer.size : 0 };
    });
  }

  #all(): SharedInformer[] {
    return [...this.#shared.values()].flatMap((group) => [...group]);
  }

  /** Whether two names mean one resource. Undefined if only discovery, which has not been asked, could tell. */
  #same(a: ResourceName, b: ResourceName): boolean | undefined {
    if (groupOf(a.apiVersion) !== groupOf(b.apiVersion)) return false;
    if (a.resource && b.resource) return a.resource === b.resource;
    const [first, second] = [a, b].map((name) => name.kind ?? this.#client.discovery.known(name)?.kind);
    return first && second ? first === second : undefined;
  }

  /** Gives one kind its own transform, key function or tuning. Call it before the kind's first lease. */
  configure<T extends KubeObject = Unstructured>(type: Kind<T>, settings: KindSettings<T>): this {
    checkResourceName(type);
    if ([...this.#all(), ...this.#settings].some((other) => this.#same(other.type, type))) {
      throw new Error(
        `${describeKind(type)} is configured or in use already. Call configure() once, before its first lease.`,
      );
    }
    this.#settings.push({ type, settings: settings as KindSettings });
    return this;
  }

  #settingsFor(type: ResourceName): KindSettings {
    const own = this.#settings.find((each) => this.#same(each.type, type));
    const unsure = own ? undefined : this.#settings.find((each) => this.#same(each.type, type) === undefined);
    if (unsure) {
      throw new Error(
        `Cannot tell whether the settings of ${describeKind(unsure.type)} apply to ${describeKind(type)}. Give both a kind.`,
      );
    }
    return { ...this.#options, ...own?.settings };
  }

  #sourceFor(type: ResourceName, selection: CheckedSelection): Source<KubeObject> {
    return listWatch(this.#client, type, { ...this.#settingsFor(type), ...selection });
  }

  #acquire(type: ResourceName, wanted: Selection): SharedInformer {
    if (this.#stopping.signal.aborted) throw new KubeError("CLOSED", "The informer pool has stopped.");
    checkResourceName(type);
    const clusterScoped = (type.namespaced ?? this.#client.discovery.known(type)?.namespaced) === false;
    const selection = checkSelection({ ...wanted, namespace: wanted.namespace ?? this.#options.namespace });
    const idOf = (namespace: string | undefined): string =>
      JSON.stringify([type.apiVersion, { ...selection, namespace }]);
    const ids = [idOf(selection.namespace), ...(clusterScoped ? [idOf(undefined)] : [])];
    for (const id of ids) {
      for (const shared of this.#shared.get(id) ?? []) if (this.#same(shared.type, type)) return shared;
    }

    const { key, transform } = this.#settingsFor(type) as KindSettings<KubeObject>;
    const source = this.#sourceFor(type, selection);
    const { onError } = this.#options;
    const informer = new Informer<KubeObject, string>(source, {
      key,
      transform,
      onError: onError && ((error) => onError(error, source.description)),
      signal: this.#stopping.signal,
    });
    const shared = new SharedInformer(type, selection, informer, key !== undefined);
    // The client has closed.
    if (informer.status.state === "stopped") return shared;
    const removals = [
      addTo(this.#shared, ids.at(-1)!, shared),
      addTo(this.#byScope, `${groupOf(type.apiVersion)}/${selection.namespace ?? ""}`, shared),
      () => this.#withWrites.delete(shared),
    ];
    informer.onStatus(({ state }) => state === "stopped" && removals.forEach((remove) => remove()));
    return shared;
  }

  /** A hold on the informer for this selection. Release it when done. */
  lease<T extends KubeObject = Unstructured, I extends string = never>(
    type: Kind<T>,
    options: LeaseOptions<T, I> = {},
  ): InformerLease<T, I> {
    checkQuery(options, ["indexes"]);
    const shared = this.#acquire(type, options);
    shared.leases++;
    const lease = new InformerLease<T, I>(shared, () => {
      if (--shared.leases === 0 && !shared.pinned) void shared.informer.stop();
    });
    for (const [name, valuesOf] of Object.entries<IndexFunction<T>>(options.indexes ?? {}))
      lease.addIndex(name, valuesOf);
    lease.whenReleased(onAbort(options.signal, () => lease.release()));
    return lease;
  }

  /**
   * Reads one object from the kind's informer, which starts if need be and then runs until the pool stops. It waits
   * for the sync and for this client's own writes, or rejects with the informer's failure.
   */
  async get<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    key: string,
    options: ReadOptions = {},
  ): Promise<T | undefined> {
    return (await this.#readable(type, splitKey(key).namespace, key, options)).get(key) as T | undefined;
  }

  /** Like `get`, for the objects that match a query. */
  async list<T extends KubeObject = Unstructured>(type: Kind<T>, options: Query & ReadOptions = {}): Promise<T[]> {
    checkQuery(options);
    return (await this.#readable(type, options.namespace, undefined, options)).list(options) as T[];
  }

  async #readable(
    type: ResourceName,
    namespace: string | undefined,
    key: string | undefined,
    { metadataOnly, signal }: ReadOptions,
  ): Promise<Informer<KubeObject, string>> {
    // A pool that is limited to one namespace must not report objects in another as absent.
    const shared = this.#acquire(type, { metadataOnly, namespace: this.#options.namespace && namespace });
    shared.pinned = true;
    await shared.current(key, signal);
    return shared.informer;
  }

  #listenForWrites(): () => void {
    const { writesFrom } = this.#options;
    // Another path may lead to another cluster, whose versions this pool would never reach.
    return (writesFrom ?? this.#client).onWrite((write, writer) => {
      if (writesFrom || writer.url === this.#client.url) this.#noteWrite(write, writer);
    });
  }

  #noteWrite(write: ResourceWrite, writer: Client): void {
    const group = groupOf(write.type.apiVersion);
    const namespace = write.object.metadata?.namespace;
    for (const scope of new Set(["", namespace ?? this.#options.namespace ?? ""])) {
      for (const shared of this.#byScope.get(`${group}/${scope}`) ?? []) {
        if (!this.#same(shared.type, write.type)) continue;
        shared.writes.note(write, writer);
        this.#withWrites.add(shared);
      }
    }
  }

  /**
   * Resolves when the informers show these writes, or without any, all so far. Undefined if they do already. It never
   * rejects.
   */
  writesShown(writes?: readonly Write[]): Promise<unknown> | undefined {
    const waits: Promise<unknown>[] = [];
    for (const shared of this.#withWrites) {
      const shown = shared.writesShown(writes);
      if (shown) waits.push(shown);
      else if (!shared.writes.shown()) this.#withWrites.delete(shared);
    }
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** Moves every informer to another client, as when a cluster gets a new address. Do it before closing the old one. */
  setClient(client: Client): void {
    this.#client = client;
    this.#unlistenWrites();
    this.#unlistenWrites = this.#listenForWrites();
    for (const { informer, type, selection } of this.#all()) informer.setSource(this.#sourceFor(type, selection));
  }

  /** Stops every informer. The client stays open. */
  async stop(): Promise<void> {
    const running = this.#all();
    this.#stopping.abort();
    this.#unlistenWrites();
    await Promise.all(running.map(({ informer }) => informer.stop()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
