import { KubeError } from "@kubeloom/client";
import type { Client, Editable, KubeObject, ResolvedName, ResourceName, Unstructured } from "@kubeloom/client";
import { checkResourceName, stopOnAbort, withAnySignal } from "@kubeloom/client/internal";
import { joinClusterKey, splitKey } from "@kubeloom/indexer";
import { checkKey, checkNamespacedKey, checkQuery } from "@kubeloom/indexer/internal";
import { InformerPool, type Form, type ListOptions, type ReadOptions } from "@kubeloom/informer";
import { checkSelection, describeForm, KindIndexes, kindSettingsIn, matching } from "@kubeloom/informer/internal";
import type { Home, Index, SharedInformer } from "@kubeloom/informer/internal";
import { Endpoint } from "./endpoint.ts";
import { ALL_CLUSTERS, BY_CLUSTER, BY_NAMESPACE, CLUSTER_ANNOTATION, MEMBERSHIP } from "./keys.ts";
import { clusterOf, storeKey, withinCluster } from "./keys.ts";
import type { WildcardCacheOptions } from "./options.ts";

interface Entry {
  readonly shared: SharedInformer;
  readonly release: () => void;
  /** Known from the first read on. */
  resolved: ResolvedName | undefined;
}

type Transform = (object: Editable<Unstructured>) => Unstructured;

/** The indexes see an object after its transform, and must still find its cluster there. */
function keepingCluster(transform: Transform): Transform {
  return (object) => {
    const cluster = clusterOf(object);
    const result = transform(object);
    const annotations = { ...result.metadata?.annotations, [CLUSTER_ANNOTATION]: cluster };
    return { ...result, metadata: { ...result.metadata, annotations } };
  };
}

function checkNothingMissingIn({ informer }: SharedInformer, cluster: string): void {
  // An object that names no cluster has a plain key, and belongs in no answer.
  const error = informer.whyMissing((key) =>
    cluster === ALL_CLUSTERS ? key.includes("|") : key.startsWith(joinClusterKey(cluster, "")),
  );
  if (error) throw error;
}

/** One informer for each kind and form, and the reads of them. `cluster` is a name, or `ALL_CLUSTERS`. */
export class Informers implements Home {
  readonly membership = MEMBERSHIP;
  readonly indexes = new KindIndexes();
  readonly pool: InformerPool;
  readonly #endpoint: Endpoint;
  readonly #entries = new Map<string, Entry>();
  readonly #startOnRead: boolean;

  constructor(client: Client, options: WildcardCacheOptions) {
    this.#endpoint = new Endpoint(client, options);
    this.#startOnRead = options.startOnRead ?? true;
    this.pool = new InformerPool(this.#endpoint.wildcard, {
      ...kindSettingsIn(options),
      onError: options.onError,
      key: storeKey,
      transform: options.transform && keepingCluster(options.transform),
      resolver: this.#endpoint,
      writesFrom: client,
    });
    stopOnAbort(options.signal, this.pool.registry.stopped, () => this.stop());
  }

  clientOf(cluster: string): Client {
    return this.#endpoint.clientOf(cluster);
  }

  /** The kind's informer, which starts if need be. */
  part(type: ResourceName, cluster = ALL_CLUSTERS, form: Form = {}): SharedInformer {
    this.#endpoint.hint(cluster);
    return this.#entry(type, form, undefined).shared;
  }

  #entry(type: ResourceName, { metadataOnly }: Form, resolved: ResolvedName | undefined): Entry {
    checkResourceName(type);
    const id = describeForm(type, { metadataOnly });
    let entry = this.#entries.get(id);
    if (!entry) {
      const shared = this.pool.registry.acquire(resolved ?? type, checkSelection({ metadataOnly }));
      shared.holdIndex(BY_CLUSTER);
      entry = { shared, release: shared.hold("lease"), resolved };
      this.#entries.set(id, entry);
    }
    entry.resolved ??= resolved;
    return entry;
  }

  release(type: ResourceName, form: Form): void {
    const id = describeForm(type, form);
    this.#entries.get(id)?.release();
    this.#entries.delete(id);
  }

  /** The kind's entry, if a read of it need not wait. */
  #current(type: ResourceName, options: ReadOptions): Entry | undefined {
    options.signal?.throwIfAborted();
    const entry = this.#entries.get(describeForm(type, options));
    return entry?.resolved && entry.shared.synced && !entry.shared.writes.shown() ? entry : undefined;
  }

  async #whenCurrent(type: ResourceName, cluster: string, options: ReadOptions): Promise<Entry> {
    const { stopped } = this.pool.registry;
    stopped.throwIfAborted();
    checkResourceName(type);
    const id = describeForm(type, options);
    if (!this.#startOnRead && !this.#entries.has(id))
      throw new KubeError("NOT_SYNCED", `${id} is not cached, and startOnRead is off. Call start() for it first.`);
    this.#endpoint.hint(cluster);
    const find = (signal: AbortSignal): Promise<ResolvedName> => this.#endpoint.find(type, cluster, { signal });
    const resolved = this.#entries.get(id)?.resolved ?? (await withAnySignal([options.signal, stopped], find));
    const entry = this.#entry(type, options, resolved);
    await entry.shared.current({}, options.signal).catch((error: unknown) => {
      throw this.#endpoint.explain(error, resolved);
    });
    return entry;
  }

  async get(type: ResourceName, cluster: string, key: string, options: ReadOptions): Promise<KubeObject | undefined> {
    checkKey(key);
    const { shared, resolved } = this.#current(type, options) ?? (await this.#whenCurrent(type, cluster, options));
    if (resolved?.namespaced) checkNamespacedKey(key);
    const storedKey = joinClusterKey(cluster, resolved?.namespaced ? key : splitKey(key).name);
    shared.checkNothingMissing({ key: storedKey });
    return shared.get(storedKey);
  }

  async list(type: ResourceName, cluster: string, options: ListOptions): Promise<KubeObject[]> {
    checkQuery(options);
    const { shared, resolved } = this.#current(type, options) ?? (await this.#whenCurrent(type, cluster, options));
    checkNothingMissingIn(shared, cluster);
    if (cluster === ALL_CLUSTERS) return shared.list(options);
    const { namespace, labelSelector, fieldSelector } = options;
    const candidates =
      namespace && resolved?.namespaced
        ? shared.byIndex(BY_NAMESPACE, joinClusterKey(cluster, namespace))
        : shared.byIndex(BY_CLUSTER, cluster);
    return matching(candidates, { labelSelector, fieldSelector });
  }

  async byIndex(
    type: ResourceName,
    cluster: string,
    index: Index,
    value: string,
    options: ListOptions,
  ): Promise<KubeObject[]> {
    checkQuery(options);
    const { shared } = this.#current(type, options) ?? (await this.#whenCurrent(type, cluster, options));
    checkNothingMissingIn(shared, cluster);
    const found =
      cluster === ALL_CLUSTERS
        ? shared.byIndex(index, value)
        : shared.byIndex(withinCluster(index), joinClusterKey(cluster, value));
    return matching(found, options);
  }

  stop(): Promise<void> {
    this.#entries.clear();
    return this.pool.stop();
  }
}
