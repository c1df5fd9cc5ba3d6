import { KubeError, pathSegment } from "@kubeloom/client";
import { abortable, describeKind, onAbort, sleep } from "@kubeloom/client/internal";
import type { Kind, KubeObject, ResourceName, Unstructured } from "@kubeloom/client";
import { matcher, splitClusterKey, type IndexFunction, type Query } from "@kubeloom/indexer";
import type { InformerPool, KindSettings, Subscriber } from "@kubeloom/informer";
import { FleetKind, kindName, type Lease } from "./fleet-kind.ts";
import { ALL } from "./kind-watch.ts";
import { Listeners } from "./listeners.ts";
import { Member, type MemberHost, type Wanted } from "./member.ts";
import type * as Provider from "./provider.ts";
import type { ClusterSpec, ClusterStatus, FleetFeed, KindName, MultiClusterOptions, WantedResource } from "./types.ts";
import { MemberView, type ViewHost } from "./view.ts";

/** One informer pool for each of a changing set of clusters, with subscriptions, indexes and reads across them. */
export class MultiCluster implements Provider.ClusterProvider {
  readonly #members = new Map<string, Member>();
  readonly #kinds = new Map<string, FleetKind>();
  readonly #settings: { readonly type: KindName; readonly settings: KindSettings }[] = [];
  readonly #stopping = new AbortController();
  readonly #host: MemberHost & ViewHost;
  readonly #statusListeners: Listeners<string>;
  readonly #clusterListeners: Listeners<Provider.ClusterChange>;
  #nextStart = 0;

  constructor({ signal, ...options }: MultiClusterOptions = {}) {
    const report = (error: Error): void =>
      options.onError ? options.onError(error, "clusters") : console.error("kubeloom: clusters:", error);
    this.#statusListeners = new Listeners(report);
    this.#clusterListeners = new Listeners(report);
    this.#host = {
      options,
      settings: this.#settings,
      nextTurn: (closing) => {
        const now = performance.now();
        const at = Math.max(now, this.#nextStart);
        this.#nextStart = at + (options.staggerMs ?? 10);
        return sleep(at - now, closing).catch(() => {});
      },
      // Listeners may call back in, so they hear only once the change in hand is whole.
      changed: (cluster) => queueMicrotask(() => this.#statusListeners.tell(cluster)),
      member: (name) => this.#members.get(name),
      demand: (type) => this.#demand(type),
      until: (condition, until) => this.#until(condition, until),
    };
    onAbort(
      this.#stopping.signal,
      onAbort(signal, () => void this.stop()),
    );
  }

  /** The names of the clusters. */
  get clusters(): string[] {
    return [...this.#members.keys()];
  }

  /** Gives one kind its own transform or tuning in every cluster. Call it before the first cluster is set. */
  configure<T extends KubeObject = Unstructured>(type: Kind<T>, settings: Omit<KindSettings<T>, "key">): this {
    const name = kindName(type);
    if (this.#members.size > 0 || this.#settings.some((each) => describeKind(each.type) === describeKind(name)))
      throw new Error(`Call configure() once for ${describeKind(name)}, before the first cluster is set.`);
    this.#settings.push({ type: name, settings: settings as KindSettings });
    return this;
  }

  /**
   * Adds a cluster or updates it, and returns at once. Only what differs starts or stops. New credentials need no
   * relist, and after a new address subscribers hear only of real differences.
   */
  set(name: string, { config, resources }: ClusterSpec): void {
    this.#stopping.signal.throwIfAborted();
    if (!name) throw new TypeError("A cluster needs a name.");
    const wanted = resources ? this.#group(resources) : this.#demanded();
    const known = this.#members.get(name);
    const member = known ?? new Member(name, this.#host);
    this.#members.set(name, member);
    member.onDemand = !resources;
    member.configure(config);
    member.want(wanted);
    this.#host.changed(name);
    if (!known) this.#clusterListeners.tell({ type: "add", cluster: name });
  }

  /** Removes a cluster, if it is there, and closes its connections. Subscribers hear a delete for each of its objects. */
  delete(name: string): void {
    const member = this.#members.get(name);
    if (!member) return;
    this.#members.delete(name);
    void member.stop();
    this.#host.changed(name);
    this.#clusterListeners.tell({ type: "remove", cluster: name });
  }

  #kind(type: ResourceName): FleetKind {
    this.#stopping.signal.throwIfAborted();
    const name = kindName(type);
    const kind = this.#kinds.get(describeKind(name)) ?? new FleetKind(name, this.#host.options.onError);
    this.#kinds.set(describeKind(name), kind);
    return kind;
  }

  #group(resources: readonly WantedResource[]): Wanted {
    const wanted = new Map<FleetKind, Set<string>>();
    for (const resource of resources) {
      const kind = this.#kind(resource);
      if (resource.namespace) pathSegment(resource.namespace, "namespace");
      wanted.set(kind, (wanted.get(kind) ?? new Set<string>()).add(resource.namespace ?? ALL));
    }
    return wanted;
  }

  #demanded(): Wanted {
    return this.#group([...this.#kinds.values()].flatMap(({ type, demanded }) => (demanded ? type : [])));
  }

  #demand(type: ResourceName): FleetKind {
    const kind = this.#kind(type);
    if (kind.demanded) return kind;
    kind.demanded = true;
    const wanted = this.#demanded();
    for (const member of this.#members.values()) if (member.onDemand) member.want(wanted);
    return kind;
  }

  /** Undefined if there is no such cluster. */
  status(name: string): ClusterStatus | undefined {
    return this.#members.get(name)?.status;
  }

  /** Hears the name of each cluster whose status may have changed. Returns the way to stop. */
  onStatus(listener: (cluster: string) => void): () => void {
    return this.#statusListeners.add(listener);
  }

  onCluster(listener: (change: Provider.ClusterChange) => void): () => void {
    for (const cluster of this.clusters) listener({ type: "add", cluster });
    return this.#clusterListeners.add(listener);
  }

  /** A cluster's pool, for leases with selections of your own. They end when the cluster leaves. */
  pool(name: string): InformerPool | undefined {
    return this.#members.get(name)?.pool;
  }

  async #until(condition: () => boolean, signal: AbortSignal | undefined, timeoutMs?: number): Promise<void> {
    if (condition()) return;
    const { promise, resolve } = Promise.withResolvers<void>();
    const unlisten = this.onStatus(() => condition() && resolve());
    const timer = timeoutMs === undefined ? undefined : setTimeout(resolve, timeoutMs);
    const wait = abortable(promise, signal);
    try {
      await abortable(wait, this.#stopping.signal);
    } finally {
      resolve();
      unlisten();
      clearTimeout(timer);
    }
  }

  /** Resolves when all that is wanted of every cluster has either synced or failed. */
  ready({ signal }: Provider.Abortable = {}): Promise<void> {
    return this.#until(() => ![...this.#members.values()].some((member) => member.starting), signal);
  }

  #syncWait(kind: FleetKind, signal?: AbortSignal): Promise<void> {
    const settled = (): boolean => ![...this.#members.values()].some((member) => member.watch(kind)?.starting);
    return this.#until(settled, signal, this.#host.options.syncWaitMs ?? 3000);
  }

  /** The clusters whose part of a kind is missing or stale now. It starts nothing. */
  failures(type: ResourceName, { namespace }: Pick<Query, "namespace"> = {}): Provider.ClusterFailure[] {
    const kind = this.#kinds.get(describeKind(kindName(type)));
    return kind ? [...this.#members.values()].flatMap((member) => member.failure(kind, namespace) ?? []) : [];
  }

  feed<T extends KubeObject = Unstructured>(type: Kind<T>): FleetFeed<T> {
    return {
      description: this.#kind(type).description,
      writesShown: (writes, key) =>
        key.includes("|") ? this.#members.get(splitClusterKey(key).cluster)?.writesShown(writes) : undefined,
      subscribe: (subscriber, options) => {
        const kind = this.#demand(type);
        const { subscription, caughtUp } = kind.subscribe(subscriber as Subscriber<Provider.ClusterEvent<KubeObject>>);
        const unsubscribe = (): void => subscription.unsubscribe();
        subscription.onClose(onAbort(options?.signal, unsubscribe));
        const ready: Provider.FeedSubscription["ready"] = async ({ signal, failFast } = {}) => {
          await this.#syncWait(kind, signal);
          const [failure] = failFast ? this.failures(type) : [];
          if (failure) throw failure.error;
          await caughtUp({ signal });
        };
        return { ready, caughtUp, unsubscribe, [Symbol.dispose]: unsubscribe };
      },
    };
  }

  addIndex<T extends KubeObject = Unstructured>(type: Kind<T>, name: string, valuesOf: IndexFunction<T>): void {
    this.#kind(type).addIndex(name, valuesOf as IndexFunction<KubeObject>);
  }

  cluster(name: string): Provider.ClusterView {
    return new MemberView(name, this.#host);
  }

  /** Only a kind's first read waits, for at most `syncWaitMs`. Clusters that are not ready are among the failures. */
  async list<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    options: Query & Provider.Abortable = {},
  ): Promise<Provider.ClusterResults<T>> {
    // A bad selector is refused even if there is no cluster to try it on.
    matcher(options);
    return this.#gather(type, options, (lease) => lease.list(options));
  }

  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    { signal }: Provider.Abortable = {},
  ): Promise<Provider.ClusterResults<T>> {
    this.#kind(type).checkIndex(index);
    return this.#gather(type, { signal }, (lease) => lease.byIndex(index, value));
  }

  async #gather<T extends KubeObject>(
    type: Kind<T>,
    { namespace, signal }: Query & Provider.Abortable,
    read: (lease: Lease) => KubeObject[],
  ): Promise<Provider.ClusterResults<T>> {
    const kind = this.#demand(type);
    await abortable((kind.firstWait ??= this.#syncWait(kind)), signal);
    const items: Provider.ClusterItem<T>[] = [];
    for (const [cluster, member] of this.#members) {
      for (const lease of member.watch(kind)?.readable(namespace) ?? [])
        for (const object of read(lease)) items.push({ cluster, object: object as T });
    }
    return { items, failures: this.failures(type, { namespace }) };
  }

  /** Stops every informer and closes every client. Subscribers hear nothing more, not even deletes. */
  async stop(): Promise<void> {
    this.#stopping.abort(new KubeError("CLOSED", "The set of clusters has stopped."));
    this.#statusListeners.clear();
    this.#clusterListeners.clear();
    for (const kind of this.#kinds.values()) kind.stop();
    const members = [...this.#members.values()];
    this.#members.clear();
    await Promise.all(members.map((member) => member.stop()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
