import { KubeError } from "@kubeloom/client";
import type { CallOptions, ErrorHandler, Kind, KubeObject, ResourceName, Unstructured } from "@kubeloom/client";
import { abortable, checkResourceName, describeKind } from "@kubeloom/client/internal";
import { matcher, type IndexFunction, type Query } from "@kubeloom/indexer";
import { atMost } from "../at-most.ts";
import { KindIndexes, matching } from "../indexes.ts";
import { Listeners } from "../merge/listeners.ts";
import { Merge } from "../merge/merge.ts";
import { failureOf, type Part, type Progress } from "../merge/part.ts";
import type { Form } from "../reader.ts";
import { Waiters } from "../waiters.ts";
import { feedOfAll, feedOfOne, type FeedHost } from "./feeds.ts";
import type { Home } from "./home.ts";
import type * as Provider from "./provider.ts";
import { MemberView, type ViewHost } from "./view.ts";

export interface ClusterSetOptions {
  /** For messages: "clusters" or "workspaces". */
  readonly members: string;
  /** How long a kind's first read, or a subscription's `ready()`, waits for slow clusters. */
  readonly syncWaitMs: number;
  readonly onError: ErrorHandler | undefined;
}

interface MergedKind extends FeedHost {
  readonly type: ResourceName;
  /** The one wait for the sync that reads across clusters make. */
  firstWait?: Promise<void>;
}

/**
 * Feeds, indexes, views and reads over a changing set of clusters. A provider extends it, and only decides who is a
 * member: it calls `place()` when that changes.
 */
export abstract class ClusterSet<F extends Provider.ClusterFailure> implements Provider.ClusterProvider {
  readonly #options: ClusterSetOptions;
  readonly #homes = new Map<string, Home>();
  readonly #kinds = new Map<string, MergedKind>();
  readonly #listeners: Listeners<Provider.ClusterChange>;
  readonly #waiters = new Waiters();
  readonly #stopping = new AbortController();
  readonly #viewHost: ViewHost = {
    indexes: new KindIndexes(),
    homeOf: (cluster) => this.#homes.get(cluster),
    findHome: (cluster, signal) => this.#findHome(cluster, signal),
    addIndex: (type, name, valuesOf, form) => this.addIndex(type, name, valuesOf, form),
    demand: (type) => this.demand(type),
    feedOf: (type, cluster) => feedOfOne(this.#kind(type), `${describeKind(type)} in cluster ${cluster}`, cluster),
  };

  constructor(options: ClusterSetOptions) {
    this.#options = options;
    this.#listeners = new Listeners(options.members, options.onError);
  }

  /** What must be live for the members to be known. Call `progressed()` when that changes. */
  protected abstract roster(): readonly Progress[];

  /** A subscription or a read has named a kind. Throws if the provider cannot take it. */
  protected abstract demand(type: ResourceName): void;

  /** Stops the homes. */
  protected abstract release(): Promise<unknown>;

  /** The clusters whose part of a kind is missing or stale now. */
  abstract failures(type: ResourceName, query?: Pick<Query, "namespace">): F[];

  /** Aborts at the stop, with the reason CLOSED. */
  protected get stopped(): AbortSignal {
    return this.#stopping.signal;
  }

  /** Makes a cluster a member, takes it out, or notes that the kinds that its home watches have changed. */
  protected place(cluster: string, home: Home | undefined): void {
    const last = this.#homes.get(cluster);
    if (this.stopped.aborted || (!home && !last)) return;
    // Versions mean nothing from one home to another, so a move is a leaving and a joining.
    if (home && last && home !== last) {
      this.place(cluster, undefined);
      return this.place(cluster, home);
    }
    if (home) this.#homes.set(cluster, home);
    else this.#homes.delete(cluster);
    for (const { type, merge } of this.#kinds.values()) merge.set(cluster, home?.part(type), home?.membership);
    if (home !== last) this.#listeners.tell({ type: home ? "add" : "remove", cluster });
    this.#waiters.notify();
  }

  protected homeOf(cluster: string): Home | undefined {
    return this.#homes.get(cluster);
  }

  /** The roster, or something else that a wait depends on, has changed. */
  protected progressed({ roster }: { roster: boolean }): void {
    if (roster) for (const { merge } of this.#kinds.values()) merge.refresh();
    this.#waiters.notify();
  }

  /** Waits for a condition, which is checked at each `progressed()`. Rejects at the stop. */
  protected until(condition: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    const whileRunning = (): boolean => {
      this.stopped.throwIfAborted();
      return condition();
    };
    return this.#waiters.until(whileRunning, signal);
  }

  #isFindingMembers(): boolean {
    return this.roster().some(({ starting }) => starting);
  }

  async #findHome(cluster: string, signal: AbortSignal | undefined): Promise<Home> {
    await this.until(() => this.#homes.has(cluster) || !this.#isFindingMembers(), signal);
    const home = this.#homes.get(cluster);
    if (home) return home;
    // The cluster may be in the very place that cannot be read.
    const unread = this.roster().find(({ readable }) => !readable);
    if (unread) throw failureOf(unread)!.error;
    throw new KubeError("NOT_MEMBER", `Cluster "${cluster}" is not a member: it has left, or never joined.`);
  }

  #kind(type: ResourceName): MergedKind {
    this.stopped.throwIfAborted();
    checkResourceName(type);
    const known = this.#kinds.get(describeKind(type));
    if (known) return known;
    const { members, onError, syncWaitMs } = this.#options;
    const description = `${describeKind(type)} in all ${members}`;
    const merge = new Merge({ description, unit: "cluster", roster: () => this.roster(), onError });
    for (const [cluster, home] of this.#homes) merge.set(cluster, home.part(type), home.membership);
    const kind: MergedKind = {
      type,
      merge,
      isMember: (cluster) => this.#homes.has(cluster),
      isUnwatched: () => merge.memberCount === 0 && this.#homes.size > 0,
      excludes: (cluster, key) => {
        const home = this.#homes.get(cluster);
        return !home || (home.excludes?.(type, key) ?? false);
      },
      isFindingMembers: () => this.#isFindingMembers(),
      demand: () => this.demand(type),
      waitBriefly: (condition, signal) =>
        atMost(syncWaitMs, signal, (limit) => merge.until(condition, { signal: limit })),
    };
    this.#kinds.set(describeKind(type), kind);
    return kind;
  }

  /** The names of the members. */
  get clusters(): string[] {
    return [...this.#homes.keys()];
  }

  onCluster(listener: (change: Provider.ClusterChange) => void): () => void {
    return this.#listeners.add(
      listener,
      this.clusters.map((cluster) => ({ type: "add", cluster })),
    );
  }

  cluster(name: string): Provider.ClusterView {
    return new MemberView(name, this.#viewHost);
  }

  feed<T extends KubeObject = Unstructured>(type: Kind<T>): Provider.ClusterFeed<T> {
    return feedOfAll(this.#kind(type)) as Provider.ClusterFeed<T>;
  }

  addIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    name: string,
    valuesOf: IndexFunction<T>,
    form?: Form,
  ): void {
    this.stopped.throwIfAborted();
    this.#viewHost.indexes.of(type, form).add(name, valuesOf);
  }

  /** A cluster that does not watch the kind, or the namespace, is a failure too: nothing is known of its objects. */
  protected failuresOfMembers(type: ResourceName, namespace: string | undefined): Provider.ClusterFailure[] {
    const { merge } = this.#kind(type);
    const failures: Provider.ClusterFailure[] = [];
    merge.forEachFailure(namespace, (cluster, failure) => failures.push({ cluster, ...failure }));
    if (merge.memberCount === this.#homes.size) return failures;
    const error = new KubeError("NOT_WATCHED", `${describeKind(type)} is not watched there.`);
    for (const cluster of this.#homes.keys())
      if (!merge.partServing(cluster)) failures.push({ cluster, error, stale: false });
    return failures;
  }

  async list<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    options: Query & CallOptions = {},
  ): Promise<Provider.ClusterResults<T, F>> {
    return this.#gather(type, options, (part) => part.list(options));
  }

  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: Query & CallOptions = {},
  ): Promise<Provider.ClusterResults<T, F>> {
    const declared = this.#viewHost.indexes.of(type, undefined).get(index);
    return this.#gather(type, options, (part) => matching(part.byIndex(declared, value), options));
  }

  /** Waits, but not long, for a kind's first sync and for our own writes. What is not there by then is a failure. */
  async #gather<T extends KubeObject>(
    type: Kind<T>,
    options: Query & CallOptions,
    read: (part: Part) => KubeObject[],
  ): Promise<Provider.ClusterResults<T, F>> {
    // The caller's mistakes are thrown, even if there is no cluster to try them on.
    matcher(options);
    this.demand(type);
    const kind = this.#kind(type);
    const { merge } = kind;
    kind.firstWait ??= kind.waitBriefly(() => !merge.starting, undefined);
    await abortable(kind.firstWait, options.signal);
    const shown = merge.livePartsShowWrites();
    if (shown) await atMost(this.#options.syncWaitMs, options.signal, (limit) => abortable(shown, limit));

    const items: Provider.ClusterItem<T>[] = [];
    merge.gather(read, (cluster, object) => items.push({ cluster, object: object as T }));
    return { items, failures: this.failures(type, options) };
  }

  /** Ends every watch and closes every connection. Subscribers and listeners hear nothing of it. */
  async stop(): Promise<void> {
    this.#stopping.abort(new KubeError("CLOSED", `The set of ${this.#options.members} has stopped.`));
    for (const { merge } of this.#kinds.values()) merge.stop();
    for (const each of [this.#listeners, this.#kinds, this.#homes]) each.clear();
    this.#waiters.notify();
    await this.release();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
