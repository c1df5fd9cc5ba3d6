import { isDeepStrictEqual } from "node:util";
import { Client, type ApiResource, type ClientConfig, type KubeObject, type ResourceName } from "@kubeloom/client";
import { abortable, describeKind, messageOf, reportError } from "@kubeloom/client/internal";
import { splitKey } from "@kubeloom/indexer";
import { checkQuery } from "@kubeloom/indexer/internal";
import { InformerPool, type KindSettings, type ListOptions, type ReadOptions } from "@kubeloom/informer";
import {
  checkSelection,
  failedPart,
  getFromServer,
  guarded,
  kindSettingsIn,
  listFromServer,
  matching,
} from "@kubeloom/informer/internal";
import { NamespaceCache, NamespaceSet, type Home, type Index, type Part } from "@kubeloom/informer/internal";
import type { ClusterStatus, KindName, MultiClusterOptions, ResourceStatus } from "./types.ts";

/** The namespaces wanted of each kind, by the kind's description. */
export type Wanted = ReadonlyMap<string, { readonly type: KindName; readonly namespaces: ReadonlySet<string> }>;

export interface MemberHost {
  readonly options: Omit<MultiClusterOptions, "signal">;
  readonly settings: readonly { readonly type: KindName; readonly settings: KindSettings }[];
  /** Resolves at a new cluster's turn to start. */
  nextTurn(signal: AbortSignal): Promise<void>;
  changed(cluster: string): void;
}

/** One cluster: its client, its pool, and a set of namespaces for each wanted kind. */
export class Member implements Home {
  /** Whether it watches what is demanded, having no list of its own. */
  onDemand = false;
  readonly #name: string;
  readonly #host: MemberHost;
  readonly #caches = new Map<string, NamespaceCache>();
  #config: ClientConfig | Error | undefined;
  #wanted: Wanted = new Map();
  #pool: InformerPool | undefined;
  /** Stands for every kind while there is no client. */
  #failed: Part | undefined;
  /** The latest failure of each informer that is not live. It is not told again. */
  readonly #reported = new Map<string, string>();

  constructor(name: string, host: MemberHost) {
    this.#name = name;
    this.#host = host;
  }

  /** Throws the reason if there is no client. */
  get pool(): InformerPool {
    if (!this.#pool) throw this.#failed!.status.error;
    return this.#pool;
  }

  clientOf(): Client {
    return this.pool.client;
  }

  part(type: ResourceName): Part | undefined {
    const id = describeKind(type);
    return this.#wanted.has(id) ? (this.#failed ?? this.#caches.get(id)?.set.merge) : undefined;
  }

  excludes(type: ResourceName, key: string): boolean {
    return this.#caches.get(describeKind(type))?.excludes(key) ?? true;
  }

  get starting(): boolean {
    return [...this.#caches.values()].some(({ set }) => set.merge.starting);
  }

  get status(): ClusterStatus {
    const resources = [...this.#wanted].flatMap(([id, { type, namespaces }]): ResourceStatus[] => {
      const set = this.#caches.get(id)?.set;
      const idle = (namespace: string): NamespaceSet["states"][number] => ({
        namespace: namespace || undefined,
        status: this.#failed!.status,
        cached: false,
        size: 0,
      });
      const resolved = set?.resolved as ApiResource | undefined;
      return (set?.states ?? [...namespaces].map(idle)).map(({ status, ...state }) => ({
        ...type,
        ...state,
        ...status,
        resolved,
      }));
    });
    return { name: this.#name, error: this.#failed?.status.error, resources };
  }

  /** Returns the way to stop what is no longer used. Call it once the fleet has taken up the new parts. */
  update(config: ClientConfig | Error, wanted: Wanted): () => void {
    const lastPool = this.#pool;
    this.#configure(config);
    this.#wanted = wanted;
    const unused = [...this.#caches].filter(([id]) => !wanted.has(id) || !this.#pool);
    for (const [id] of unused) this.#caches.delete(id);
    if (this.#pool) for (const [id, { type, namespaces }] of wanted) this.#cacheOf(id, type).set.want(namespaces);
    const unusedPool = this.#pool ? undefined : lastPool;
    return () => {
      for (const [, { set }] of unused) set.stop();
      void close(unusedPool);
    };
  }

  /** For more kinds than before, which leaves nothing to stop. */
  wantMore(wanted: Wanted): void {
    this.update(this.#config!, wanted);
  }

  #cacheOf(id: string, type: KindName): NamespaceCache {
    const options = { selection: checkSelection({}), holder: "lease", onChange: () => this.#changed() } as const;
    const cache = this.#caches.get(id) ?? new NamespaceCache(new NamespaceSet(this.pool.registry, type, options));
    this.#caches.set(id, cache);
    return cache;
  }

  #configure(config: ClientConfig | Error): void {
    if (isDeepStrictEqual(config, this.#config)) return;
    const previous = this.#config;
    this.#config = config;
    try {
      if (config instanceof Error) throw config;
      if (!this.#pool) {
        this.#pool = this.#connect(config);
      } else if ((previous as ClientConfig).server === config.server) {
        this.#pool.client.configure(config);
      } else {
        const old = this.#pool.client;
        this.#pool.setClient(new Client(config, this.#host.options));
        void old.close();
      }
      this.#failed = undefined;
    } catch (error) {
      this.#pool = undefined;
      this.#failed = failedPart(this.#name, { state: "idle", error: error as Error, since: new Date() });
    }
  }

  #connect(config: ClientConfig): InformerPool {
    const { options, settings } = this.#host;
    const pool: InformerPool = new InformerPool(new Client(config, options), {
      ...kindSettingsIn(options),
      onError: (error, description) => this.#report(error, description),
      // Every informer begins by resolving its kind, so this is where the cluster waits for its turn.
      resolver: {
        resolve: (name, call) => abortable(turn, call?.signal).then(() => pool.client.discovery.resolve(name, call)),
      },
    });
    const turn = this.#host.nextTurn(pool.registry.stopped);
    for (const each of settings) pool.configure(each.type, each.settings);
    return pool;
  }

  #changed(): void {
    const informers = this.#reported.size > 0 ? (this.#pool?.informers ?? []) : [];
    for (const { description, status } of informers) if (status.state === "live") this.#reported.delete(description);
    this.#host.changed(this.#name);
  }

  #report(error: Error, what: string): void {
    if (this.#reported.get(what) === messageOf(error)) return;
    this.#reported.set(what, messageOf(error));
    reportError(this.#host.options.onError, error, `${what} in cluster ${this.#name}`);
  }

  /** The kind's cache, once it is sound to read. Undefined where the server must be asked instead. */
  async #current(
    type: ResourceName,
    scope: { key?: string; namespace?: string | undefined },
    { signal }: ReadOptions,
    isEnough = (set: NamespaceSet): boolean => set.covers(scope.namespace),
  ): Promise<NamespaceCache | undefined> {
    const cache = this.#caches.get(describeKind(type));
    if (!cache) return undefined;
    const isKept = (): boolean => this.#caches.get(describeKind(type)) === cache;
    try {
      if (!cache.set.resolved) await cache.set.found(signal);
      if (isEnough(cache.set)) await cache.current(scope, signal);
    } catch (error) {
      // If it is no longer wanted since the wait began, the server can still answer.
      if (isKept() && (!cache.set.resolved || isEnough(cache.set))) throw error;
    }
    if (!isKept() || !isEnough(cache.set)) return undefined;
    cache.checkNothingMissing(scope);
    return cache;
  }

  async get(type: ResourceName, _: string, key: string, options: ReadOptions): Promise<KubeObject | undefined> {
    const cache = await this.#current(type, { key, namespace: splitKey(key).namespace }, options);
    return cache ? cache.get(key) : getFromServer(this.pool.registry, type, key, options);
  }

  async list(type: ResourceName, _: string, options: ListOptions): Promise<KubeObject[]> {
    checkQuery(options);
    const cache = await this.#current(type, { namespace: options.namespace || undefined }, options);
    return cache ? cache.list(options) : listFromServer(this.pool.registry, type, options);
  }

  /** With no namespace, an index query is about the namespaces that are watched. */
  async byIndex(
    type: ResourceName,
    _: string,
    index: Index,
    value: string,
    options: ListOptions,
  ): Promise<KubeObject[]> {
    checkQuery(options);
    const namespace = options.namespace || undefined;
    const cache = await this.#current(type, { namespace }, options, (set) => !namespace || set.covers(namespace));
    if (cache) return matching(cache.byIndex(index, value, namespace), options);
    const objects = await listFromServer(this.pool.registry, type, options);
    const valuesOf = guarded(index, (error) => this.#report(error, describeKind(type)));
    return objects.filter((object) => valuesOf(object).includes(value));
  }

  stop(): Promise<unknown> {
    return close(this.#pool);
  }
}

function close(pool: InformerPool | undefined): Promise<unknown> {
  return Promise.all([pool?.stop(), pool?.client.close()]);
}
