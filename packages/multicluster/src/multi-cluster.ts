import type { CallOptions, Kind, KubeObject, ResourceName, Unstructured } from "@kubeloom/client";
import { CLIENT_OPTIONS, checkResourceName, describeKind, sleep, stopOnAbort } from "@kubeloom/client/internal";
import type { Query } from "@kubeloom/indexer";
import { checkOptions, checkNamespace } from "@kubeloom/indexer/internal";
import type { ClusterFailure, InformerPool, KindSettings, SelectOption } from "@kubeloom/informer";
import {
  ClusterSet,
  EVERY,
  checkOwnSettings,
  KIND_SETTINGS,
  Listeners,
  type OwnSettings,
  type Progress,
} from "@kubeloom/informer/internal";
import { Member, type MemberHost, type Wanted } from "./member.ts";
import type { ClusterSpec, ClusterStatus, KindName, MultiClusterOptions, WantedResource } from "./types.ts";

/** Clusters may differ in a kind's plural and scope, so across them only the kind names a resource. */
function kindName(type: ResourceName): KindName {
  checkResourceName(type);
  if (!type.kind) throw new TypeError(`Across clusters, ${describeKind(type)} must be named with its \`kind\`.`);
  return { apiVersion: type.apiVersion, kind: type.kind };
}

/** A resource may be any description of a kind, with further fields. These ones would seem to narrow it. */
function checkNoSelectors(resource: ResourceName): void {
  const given = ["namespaces", "labelSelector", "fieldSelector"].find((name) => name in resource);
  if (given) throw new TypeError(`A resource has no "${given}". It takes one \`namespace\`; list it once for each.`);
}

function byKind(resources: Iterable<ResourceName & Pick<WantedResource, "namespace">>): Wanted {
  const wanted = new Map<string, { type: KindName; namespaces: Set<string> }>();
  for (const resource of resources) {
    const type = kindName(resource);
    checkNoSelectors(resource);
    if (resource.namespace) checkNamespace(resource.namespace);
    const entry = wanted.get(describeKind(type)) ?? { type, namespaces: new Set() };
    entry.namespaces.add(resource.namespace ?? EVERY);
    wanted.set(describeKind(type), entry);
  }
  return wanted;
}

/** One informer pool for each of a changing set of clusters, with subscriptions, indexes and reads across them. */
export class MultiCluster extends ClusterSet<ClusterFailure> {
  readonly #members = new Map<string, Member>();
  /** The kinds that a subscription or a read has named. */
  readonly #demanded = new Map<string, KindName>();
  readonly #settings: { readonly type: KindName; readonly settings: KindSettings }[] = [];
  readonly #statusListeners: Listeners<string>;
  readonly #host: MemberHost;
  #nextStart = 0;

  constructor({ signal, ...options }: MultiClusterOptions = {}) {
    checkOptions(options, ["staggerMs", "syncWaitMs", "onError", ...KIND_SETTINGS, ...CLIENT_OPTIONS]);
    const { onError, syncWaitMs = 3000, staggerMs = 10 } = options;
    super({ members: "clusters", syncWaitMs, onError });
    this.#statusListeners = new Listeners("clusters", onError);
    this.#host = {
      options,
      settings: this.#settings,
      nextTurn: (closing) => {
        const now = performance.now();
        const at = Math.max(now, this.#nextStart);
        this.#nextStart = at + staggerMs;
        return sleep(at - now, closing).catch(() => {});
      },
      changed: (cluster) => this.#changed(cluster),
    };
    stopOnAbort(signal, this.stopped, () => this.stop());
  }

  /** Listeners may call back in, so they hear only once the change in hand is whole. */
  #changed(cluster: string): void {
    queueMicrotask(() => {
      this.#statusListeners.tell(cluster);
      this.progressed({ roster: false });
    });
  }

  /** Gives one kind its own `select`, transform or tuning in every cluster. Call it before the first cluster is set. */
  configure<T extends KubeObject = Unstructured, Path extends string = never>(
    type: Kind<T>,
    settings: Omit<KindSettings<T>, "key" | "resolver"> & Partial<SelectOption<T, Path>>,
  ): this {
    checkOwnSettings(settings as OwnSettings);
    const name = kindName(type);
    if (this.#members.size > 0 || this.#settings.some((each) => describeKind(each.type) === describeKind(name)))
      throw new Error(`Call configure() once for ${describeKind(name)}, before the first cluster is set.`);
    this.#settings.push({ type: name, settings: settings as KindSettings });
    return this;
  }

  /**
   * Adds a cluster or updates it, and returns at once. Only what differs starts or stops. New credentials need no
   * relist, and after a new address, or a wider or narrower selection, subscribers hear only of real differences.
   */
  set(name: string, spec: ClusterSpec): void {
    this.stopped.throwIfAborted();
    checkOptions(spec, ["config", "resources"]);
    const { config, resources } = spec;
    if (!name) throw new TypeError("A cluster needs a name.");
    const wanted = byKind(resources ?? this.#demanded.values());
    const member = this.#members.get(name) ?? new Member(name, this.#host);
    this.#members.set(name, member);
    member.onDemand = !resources;
    const stopUnused = member.update(config, wanted);
    this.place(name, member);
    stopUnused();
    this.#changed(name);
  }

  /** Removes a cluster, if it is there, and closes its connections. Subscribers hear a delete with `left` for each object. */
  delete(name: string): void {
    const member = this.#members.get(name);
    if (!member) return;
    this.#members.delete(name);
    this.place(name, undefined);
    void member.stop();
    this.#changed(name);
  }

  protected roster(): readonly Progress[] {
    return [];
  }

  protected demand(type: ResourceName): void {
    this.stopped.throwIfAborted();
    const name = kindName(type);
    if (this.#demanded.has(describeKind(name))) return;
    this.#demanded.set(describeKind(name), name);
    const wanted = byKind(this.#demanded.values());
    for (const [cluster, member] of this.#members) {
      if (!member.onDemand) continue;
      member.wantMore(wanted);
      this.place(cluster, member);
    }
  }

  /** Undefined if there is no such cluster. */
  status(name: string): ClusterStatus | undefined {
    return this.#members.get(name)?.status;
  }

  /** Hears the name of each cluster whose status may have changed. Returns the way to stop. */
  onStatus(listener: (cluster: string) => void): () => void {
    return this.#statusListeners.add(listener);
  }

  /** A cluster's pool, for leases with selections of your own. They end when the cluster leaves. */
  pool(name: string): InformerPool | undefined {
    return this.#members.get(name)?.pool;
  }

  /** Resolves when all that is wanted of every cluster has either synced or failed. */
  ready({ signal }: CallOptions = {}): Promise<void> {
    return this.until(() => ![...this.#members.values()].some((member) => member.starting), signal);
  }

  /** The clusters whose part of a kind is missing, stale or not watched now. It starts nothing. */
  failures(type: ResourceName, { namespace }: Pick<Query, "namespace"> = {}): ClusterFailure[] {
    return this.failuresOfMembers(kindName(type), namespace);
  }

  protected release(): Promise<unknown> {
    const members = [...this.#members.values()];
    this.#members.clear();
    this.#statusListeners.clear();
    return Promise.all(members.map((member) => member.stop()));
  }
}
