import {
  hasCode,
  type Client,
  type Kind,
  type KubeObject,
  type ResourceName,
  type Unstructured,
  type Write,
} from "@kubeloom/client";
import { checkResourceName, onAbort, stopOnAbort } from "@kubeloom/client/internal";
import { splitKey, type IndexFunction } from "@kubeloom/indexer";
import { checkNamespace, checkOptions, checkQuery } from "@kubeloom/indexer/internal";
import type { CacheFeed, InformerStatus } from "../feed.ts";
import { describeForm, KindIndexes, matching } from "../indexes.ts";
import { checkClient } from "../list-watch/list-watch.ts";
import { checkSelection, type Selection } from "../list-watch/options.ts";
import type { Form, ListOptions, Reader, ReadOptions } from "../reader.ts";
import type { SelectOption } from "../select/types.ts";
import { furthestAlong, informersCovering } from "./covering.ts";
import type { Leasable, ReadScope } from "./leasable.ts";
import { InformerLease } from "./lease.ts";
import { NamespaceCache } from "./namespace-cache.ts";
import { NamespaceSet } from "./namespace-set.ts";
import { Registry, type RegistryOptions } from "./registry.ts";
import { checkOwnSettings, KIND_SETTINGS, type KindSettings, type OwnSettings } from "./settings.ts";
import type { Holder, SharedInformer } from "./shared-informer.ts";

/** The settings apply to every kind, unless `configure()` gives one its own. */
export interface PoolOptions extends RegistryOptions {
  /** The namespace of leases and reads that name none. The default is all. */
  readonly namespace?: string | undefined;
  /** Limits the pool to a set of namespaces, with a watch in each, so that it needs no cluster-wide right. */
  readonly namespaces?: Iterable<string> | undefined;
  /** Stops the pool. */
  readonly signal?: AbortSignal | undefined;
}

export interface LeaseOptions<T, I extends string> extends Selection {
  readonly indexes?: Readonly<Record<I, IndexFunction<T>>> | undefined;
  /** Releases the lease. */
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

function checkedNamespaces(names: Iterable<string>): ReadonlySet<string> {
  if (typeof names !== "object" || !names?.[Symbol.iterator])
    throw new TypeError("Give the namespaces as a list of names.");
  const namespaces = new Set(names);
  for (const namespace of namespaces) checkNamespace(namespace);
  return namespaces;
}

/** Shares informers by resource, namespace, selectors and form. One starts at its first lease and stops at its last. */
export class InformerPool implements Reader, AsyncDisposable {
  /** @internal */
  readonly registry: Registry;
  readonly #namespace: string | undefined;
  #namespaces: ReadonlySet<string> | undefined;
  /** Those that follow `#namespaces`. */
  readonly #sets = new Set<NamespaceSet>();
  /** Those among them that the pool's own reads have started, by kind and form. */
  readonly #setsForReads = new Map<string, NamespaceCache>();
  readonly #indexes = new KindIndexes();

  constructor(client: Client, options: PoolOptions = {}) {
    checkClient(client);
    checkOptions(options, ["namespace", "namespaces", "onError", "writesFrom", ...KIND_SETTINGS]);
    const { namespace, namespaces, signal } = options;
    if (namespace && namespaces) throw new TypeError("Give a pool `namespace` or `namespaces`, not both.");
    if (namespace) checkNamespace(namespace);
    this.#namespace = namespace || undefined;
    this.#namespaces = namespaces === undefined ? undefined : checkedNamespaces(namespaces);
    this.registry = new Registry(client, options);
    stopOnAbort(signal, this.registry.stopped, () => this.stop());
  }

  get client(): Client {
    return this.registry.client;
  }

  /** The informers that run now. */
  get informers(): PooledInformer[] {
    return this.registry.all().map((shared) => {
      const { type, description, status, synced } = shared;
      return { type, description, status, synced, leased: shared.isHeldBy("lease"), size: synced ? shared.size : 0 };
    });
  }

  /** Undefined unless the pool was made with `namespaces`. */
  get namespaces(): string[] | undefined {
    return this.#namespaces && [...this.#namespaces];
  }

  /**
   * Changes the set of a pool that was made with `namespaces`. Only the difference starts or stops. Subscribers hear the
   * objects of a namespace that leaves as deletes with `left`, and reads there reject with NOT_MEMBER.
   */
  setNamespaces(names: Iterable<string>): void {
    this.registry.stopped.throwIfAborted();
    if (!this.#namespaces)
      throw new TypeError("To change a pool's namespaces, make it with `namespaces`, which may be [].");
    this.#namespaces = checkedNamespaces(names);
    for (const set of this.#sets) set.want(this.#namespaces);
  }

  /** Gives one kind its own `select`, transform, key function or tuning. Call it before the kind's first lease. */
  configure<T extends KubeObject = Unstructured, Path extends string = never>(
    type: Kind<T>,
    settings: KindSettings<T> & Partial<SelectOption<T, Path>>,
  ): this {
    checkOwnSettings(settings as OwnSettings);
    this.registry.configure(type, settings as OwnSettings);
    return this;
  }

  #newSet(type: ResourceName, selection: Selection, holder: Holder, namespaces: ReadonlySet<string>): NamespaceCache {
    this.registry.stopped.throwIfAborted();
    checkResourceName(type);
    const set = new NamespaceSet(this.registry, type, { selection: checkSelection(selection), holder });
    this.#sets.add(set);
    set.merge.onStatus(({ state }) => {
      if (state === "stopped") this.#sets.delete(set);
    });
    set.want(namespaces);
    return new NamespaceCache(set);
  }

  /** A hold on the cache for this selection. Release it when done. */
  lease<T extends KubeObject = Unstructured, I extends string = never>(
    type: Kind<T>,
    options: LeaseOptions<T, I> = {},
  ): InformerLease<T, I> {
    checkQuery(options, ["indexes"]);
    let lease: InformerLease<T, I>;
    if (this.#namespaces && options.namespace === undefined) {
      const cache = this.#newSet(type, options, "lease", this.#namespaces);
      lease = new InformerLease(cache, () => cache.set.stop());
    } else {
      const selection = checkSelection({ ...options, namespace: options.namespace ?? this.#namespace });
      const shared = this.registry.acquire(type, selection);
      lease = new InformerLease(shared, shared.hold("lease"));
    }
    for (const [name, valuesOf] of Object.entries<IndexFunction<T>>(options.indexes ?? {}))
      lease.addIndex(name, valuesOf);
    lease.whenReleased(onAbort(options.signal, () => lease.release()));
    return lease;
  }

  /** A kind's changes. Its informer starts at once, and runs until the pool stops. */
  feed<T extends KubeObject = Unstructured>(type: Kind<T>, form: Form = {}): CacheFeed<T> {
    return new InformerLease<T>(this.#startForReads(type, undefined, form), () => {});
  }

  addIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    name: string,
    valuesOf: IndexFunction<T>,
    form?: Form,
  ): void {
    this.registry.stopped.throwIfAborted();
    this.#indexes.of(type, form).add(name, valuesOf);
  }

  /** Reads from a cache that covers the key. If none runs, it starts one, which then runs until the pool stops. */
  async get<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    key: string,
    options: ReadOptions = {},
  ): Promise<T | undefined> {
    checkOptions(options, ["metadataOnly"]);
    const cache = await this.#current(type, { key, namespace: splitKey(key).namespace }, options);
    return cache.get(key) as T | undefined;
  }

  async list<T extends KubeObject = Unstructured>(type: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    checkQuery(options);
    const cache = await this.#current(type, { namespace: options.namespace || undefined }, options);
    return cache.list(options) as T[];
  }

  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: ListOptions = {},
  ): Promise<T[]> {
    checkQuery(options);
    const declared = this.#indexes.of(type, options).get(index);
    const cache = await this.#current(type, { namespace: options.namespace || undefined }, options);
    return matching(cache.byIndex(declared, value, options.namespace), options) as T[];
  }

  /** The cache to read from, once a read of it is sound. */
  async #current(type: ResourceName, scope: ReadScope, options: ReadOptions): Promise<Leasable> {
    for (;;) {
      const borrowed = this.#borrow(type, scope, options);
      const cache = borrowed ?? this.#startForReads(type, scope.namespace, options);
      try {
        await cache.current(scope, options.signal);
        if (borrowed?.status.state === "stopped") continue;
        cache.checkNothingMissing(scope);
        return cache;
      } catch (error) {
        // A borrowed informer stops if its lease is released meanwhile, and another must answer.
        if (!borrowed || !hasCode(error, "CLOSED")) throw error;
      }
    }
  }

  /** An informer that runs already, and can answer a read. */
  #borrow(type: ResourceName, scope: ReadScope, form: Form): SharedInformer | undefined {
    const covering = informersCovering(this.registry, type, scope, form);
    const best = furthestAlong(covering) ?? covering.findLast(({ status }) => !status.error);
    // A wide watch may be forbidden where a narrow one is not, so a pool that can start a narrow one does.
    const canStartNarrow = this.#namespace !== undefined || this.#namespaces !== undefined;
    return best ?? (canStartNarrow ? undefined : covering.at(-1));
  }

  #startForReads(type: ResourceName, namespace: string | undefined, { metadataOnly }: Form): Leasable {
    if (this.#namespaces) {
      const id = describeForm(type, { metadataOnly });
      const known = this.#setsForReads.get(id);
      if (known && known.status.state !== "stopped") return known;
      const cache = this.#newSet(type, { metadataOnly }, "reads", this.#namespaces);
      this.#setsForReads.set(id, cache);
      return cache;
    }
    // A pool with a namespace must not report the objects in another as absent.
    const watched = this.#namespace === undefined ? undefined : (namespace ?? this.#namespace);
    const shared = this.registry.acquire(type, checkSelection({ metadataOnly, namespace: watched }));
    if (!shared.isHeldBy("reads")) shared.hold("reads");
    return shared;
  }

  /**
   * Resolves when the informers show these writes, or without any, all so far. Undefined if they do already. It never
   * rejects.
   */
  writesShown(writes?: readonly Write[]): Promise<unknown> | undefined {
    return this.registry.writesShown(writes);
  }

  /** Moves every informer to another client, as when a cluster gets a new address. Do it before closing the old one. */
  setClient(client: Client): void {
    this.registry.setClient(client);
  }

  /** Stops every informer. The client stays open. */
  stop(): Promise<void> {
    return this.registry.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
