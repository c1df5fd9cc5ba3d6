import { KubeError } from "@kubeloom/client";
import { checkResourceName, describeKind, onAbort } from "@kubeloom/client/internal";
import type { ClientConfig, Kind, KubeObject, ResourceName, Unstructured } from "@kubeloom/client";
import { matcher, splitClusterKey, type IndexFunction, type Query } from "@kubeloom/indexer";
import type { InformerStatus, ReadyOptions } from "@kubeloom/informer";
import type { Abortable, ClusterChange, ClusterFeed, ClusterProvider, ClusterView } from "@kubeloom/multicluster";
import { withCluster } from "../feed.ts";
import { FieldIndexes } from "../field-indexes.ts";
import type { WorkspaceView } from "../view.ts";
import type { WildcardCache } from "../wildcard-cache.ts";
import { EngagedView, type Engagements } from "./engaged-view.ts";
import { MergedKind } from "./merged-kind.ts";
import type { WorkspaceProviderOptions, WorkspaceResults } from "./options.ts";
import type { Shard } from "./shard.ts";
import { Shards } from "./shards.ts";

type ClusterListener = (change: ClusterChange) => void;

function toStderr(error: Error, description: string): void {
  const detail = error instanceof KubeError || error.cause === undefined ? [] : [error.cause];
  console.error("kubeloom: %s: %s", description, error.message, ...detail);
}

/** The workspaces that bind one APIExport, on every shard that its endpoint slice lists. */
export class WorkspaceProvider implements ClusterProvider {
  readonly #shards: Shards;
  readonly #engaged = new Map<string, { readonly shard: Shard; readonly view: WorkspaceView }>();
  readonly #kinds = new Map<string, MergedKind>();
  readonly #indexes = new FieldIndexes();
  readonly #listeners = new Set<ClusterListener>();
  readonly #stopping = new AbortController();
  readonly #onError: (error: Error, description: string) => void;
  readonly #engagements: Engagements = {
    viewOf: (cluster) => this.#engaged.get(cluster)?.view,
    settled: async (signal) => {
      await this.#shards.ready({ signal, failFast: true });
      const [failure] = await this.#shards.settled(signal);
      this.#stopping.signal.throwIfAborted();
      return failure;
    },
  };

  /** Starts at once. `config` leads to the workspace with the slice; its credentials go to every URL listed there. */
  constructor(config: ClientConfig, options: WorkspaceProviderOptions) {
    this.#onError = options.onError ?? toStderr;
    this.#shards = new Shards(config, options, {
      added: (shard) => {
        for (const { type, name, valuesOf } of this.#indexes.all()) shard.cache.addIndex(type, name, valuesOf);
        for (const kind of this.#kinds.values()) kind.addShard(shard);
      },
      changed: (cluster) => this.#place(cluster),
      failed: (error) => this.#onError(error, "the endpoint slice"),
    });
    onAbort(
      this.#stopping.signal,
      onAbort(options.signal, () => void this.stop()),
    );
  }

  /** Engages, disengages or moves a cluster. If two shards have it, it stays with the one that had it first. */
  #place(cluster: string): void {
    const homes = [...this.#shards].filter(({ clusters }) => clusters.has(cluster));
    const current = this.#engaged.get(cluster);
    if (current && homes.includes(current.shard)) return;
    if (current) {
      this.#engaged.delete(cluster);
      for (const kind of this.#kinds.values()) kind.disengage(cluster);
      this.#tell([...this.#listeners], { type: "remove", cluster });
    }
    const [shard] = homes;
    if (!shard || this.#stopping.signal.aborted) return;
    const view = shard.cache.cluster(cluster);
    this.#engaged.set(cluster, { shard, view });
    for (const kind of this.#kinds.values()) kind.engage(view);
    this.#tell([...this.#listeners], { type: "add", cluster });
  }

  #tell(listeners: readonly ClusterListener[], change: ClusterChange): void {
    for (const listener of listeners) {
      try {
        if (this.#listeners.has(listener)) listener(change);
      } catch (cause) {
        const error = new Error(`A listener threw on the ${change.type} of "${change.cluster}".`, { cause });
        this.#onError(error, "the workspace provider");
      }
    }
  }

  /** The names of the engaged clusters. */
  get clusters(): string[] {
    return [...this.#engaged.keys()];
  }

  /** The URLs that are followed now, each with the status of the watch that finds its clusters. */
  get shards(): { readonly url: string; readonly status: InformerStatus }[] {
    return [...this.#shards].map(({ url, status }) => ({ url, status }));
  }

  /** The slice has been read, and each shard's clusters are engaged. A shard that is failing is not waited for. */
  async ready(options: ReadyOptions = {}): Promise<void> {
    await this.#shards.ready(options);
    await this.#shards.settled(options.signal);
  }

  onCluster(listener: ClusterListener): () => void {
    const own: ClusterListener = (change) => listener(change);
    if (!this.#stopping.signal.aborted) this.#listeners.add(own);
    for (const cluster of this.clusters) this.#tell([own], { type: "add", cluster });
    return () => void this.#listeners.delete(own);
  }

  cluster(name: string): ClusterView {
    return new EngagedView(this.#engagements, name);
  }

  addIndex<T extends KubeObject = Unstructured>(type: Kind<T>, name: string, valuesOf: IndexFunction<T>): void {
    if (!this.#indexes.add({ type, form: {}, name, valuesOf: valuesOf as IndexFunction<KubeObject> })) return;
    for (const { cache } of this.#shards) cache.addIndex(type, name, valuesOf);
  }

  feed<T extends KubeObject = Unstructured>(type: Kind<T>): ClusterFeed<T> {
    const kind = this.#merged(type);
    return {
      description: kind.informer.description,
      get status() {
        return kind.status;
      },
      subscribe: (subscriber, options) => {
        const subscription = kind.informer.subscribe(withCluster(subscriber), { signal: options?.signal });
        const unsubscribe = (): void => subscription.unsubscribe();
        return {
          ready: (ready) => this.#shards.ready(ready).then(() => subscription.ready(ready)),
          unsubscribe,
          [Symbol.dispose]: unsubscribe,
        };
      },
      writesShown: (writes, key) =>
        key.includes("|")
          ? this.#engaged.get(splitClusterKey(key).cluster)?.shard.cache.writesShown(writes)
          : undefined,
    };
  }

  #merged(type: ResourceName): MergedKind {
    this.#stopping.signal.throwIfAborted();
    checkResourceName(type);
    let kind = this.#kinds.get(describeKind(type));
    if (!kind) {
      this.#kinds.set(describeKind(type), (kind = new MergedKind(type, this.#shards, this.#onError)));
      for (const shard of this.#shards) kind.addShard(shard);
      for (const { view } of this.#engaged.values()) kind.engage(view);
    }
    return kind;
  }

  list<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    options: Query & Abortable = {},
  ): Promise<WorkspaceResults<T>> {
    return this.#gather(type, options, (cache) => cache.list(type, options));
  }

  async byIndex<T extends KubeObject = Unstructured>(
    type: Kind<T>,
    index: string,
    value: string,
    options: Query & Abortable = {},
  ): Promise<WorkspaceResults<T>> {
    this.#indexes.check(type, {}, index);
    return this.#gather(type, options, (cache) => cache.byIndex(type, index, value, options));
  }

  async #gather<T extends KubeObject>(
    type: ResourceName,
    options: Query & Abortable,
    read: (cache: WildcardCache) => Promise<T[]>,
  ): Promise<WorkspaceResults<T>> {
    const { signal } = options;
    // The caller's mistakes are thrown, not put down to the shards.
    checkResourceName(type);
    matcher(options);
    await this.#shards.ready({ signal, failFast: true }).catch(() => signal?.throwIfAborted());
    const parts = await Promise.all(
      [...this.#shards].map((shard) =>
        shard.gather(type, read, (cluster) => this.#engaged.get(cluster)?.shard === shard, signal),
      ),
    );
    this.#stopping.signal.throwIfAborted();
    return {
      items: parts.flatMap(({ items }) => items),
      failures: [...this.#shards.failures, ...parts.flatMap(({ failures }) => failures)],
    };
  }

  /** Ends every watch and closes every connection. Subscribers and listeners hear nothing of it. */
  async stop(): Promise<void> {
    this.#stopping.abort(new KubeError("CLOSED", "The workspace provider has stopped."));
    const kinds = [...this.#kinds.values()];
    for (const each of [this.#listeners, this.#engaged, this.#kinds]) each.clear();
    await Promise.all([...kinds.map(({ informer }) => informer.stop()), this.#shards.stop()]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
