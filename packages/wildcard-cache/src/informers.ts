import { KubeError } from "@kubeloom/client";
import { checkResourceName, onAbort } from "@kubeloom/client/internal";
import type { Client, Editable, KubeObject, ResolvedName, ResourceName, Unstructured } from "@kubeloom/client";
import { joinClusterKey, matcher, splitKey, type Query } from "@kubeloom/indexer";
import { InformerPool, type InformerLease, type ReadOptions } from "@kubeloom/informer";
import { Endpoint } from "./endpoint.ts";
import { FieldIndexes, type FieldIndex } from "./field-indexes.ts";
import { ALL_CLUSTERS, BY_CLUSTER, BY_NAMESPACE, CLUSTER_ANNOTATION, CLUSTER_INDEXES } from "./keys.ts";
import { clusterOf, fieldIndex, fieldIndexName, scopedValue, storeKey } from "./keys.ts";
import { describeForm, type Form, type ListOptions, type WildcardCacheOptions } from "./options.ts";

export type Lease = InformerLease<KubeObject, string>;

interface Entry {
  readonly lease: Lease;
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

/** The query as it applies to a kind: a cluster-scoped one ignores the namespace. */
function queryFor({ resolved }: Entry, { namespace, labelSelector, fieldSelector }: Query): Query {
  return { namespace: resolved?.namespaced ? namespace : undefined, labelSelector, fieldSelector };
}

function matching(objects: KubeObject[], query: Query): KubeObject[] {
  return query.namespace || query.labelSelector || query.fieldSelector ? objects.filter(matcher(query)) : objects;
}

/** One informer for each kind and form, and the reads of them. `cluster` is a name, or `ALL_CLUSTERS`. */
export class Informers {
  readonly endpoint: Endpoint;
  readonly pool: InformerPool;
  readonly #entries = new Map<string, Entry>();
  readonly #indexes = new FieldIndexes();
  readonly #startOnRead: boolean;
  readonly #stopping = new AbortController();

  constructor(client: Client, options: WildcardCacheOptions) {
    this.endpoint = new Endpoint(client, options);
    this.#startOnRead = options.startOnRead ?? true;
    this.pool = new InformerPool(this.endpoint.wildcard, {
      ...options,
      signal: undefined,
      key: storeKey,
      transform: options.transform && keepingCluster(options.transform),
      resolver: this.endpoint,
      writesFrom: client,
    });
    onAbort(
      this.#stopping.signal,
      onAbort(options.signal, () => void this.stop()),
    );
  }

  /** The kind's informer, which starts if need be. */
  lease(type: ResourceName, cluster: string, form: Form): Lease {
    this.endpoint.hint(cluster);
    return this.#entry(type, form, undefined).lease;
  }

  #entry(type: ResourceName, form: Form, resolved: ResolvedName | undefined): Entry {
    checkResourceName(type);
    const id = describeForm(type, form);
    let entry = this.#entries.get(id);
    if (!entry) {
      const lease = this.pool.lease<KubeObject, string>(resolved ?? type, {
        metadataOnly: form.metadataOnly,
        indexes: CLUSTER_INDEXES,
      });
      for (const index of this.#indexes.of(type, form)) install(lease, index);
      this.#entries.set(id, (entry = { lease, resolved }));
    }
    entry.resolved ??= resolved;
    return entry;
  }

  release(type: ResourceName, form: Form): void {
    const id = describeForm(type, form);
    this.#entries.get(id)?.lease.release();
    this.#entries.delete(id);
  }

  addIndex(index: FieldIndex): void {
    const running = this.#indexes.add(index) && this.#entries.get(describeForm(index.type, index.form));
    if (running) install(running.lease, index);
  }

  /** The kind's entry, if a read of it need not wait. */
  #current(type: ResourceName, options: ReadOptions): Entry | undefined {
    options.signal?.throwIfAborted();
    const entry = this.#entries.get(describeForm(type, options));
    return entry?.resolved && entry.lease.synced && !entry.lease.writesShown() ? entry : undefined;
  }

  async #whenCurrent(type: ResourceName, cluster: string, options: ReadOptions): Promise<Entry> {
    this.#stopping.signal.throwIfAborted();
    checkResourceName(type);
    const id = describeForm(type, options);
    if (!this.#startOnRead && !this.#entries.has(id))
      throw new KubeError("NOT_SYNCED", `${id} is not cached, and startOnRead is off. Call start() for it first.`);
    this.endpoint.hint(cluster);
    const resolved = this.#entries.get(id)?.resolved ?? (await this.#find(type, cluster, options.signal));
    const entry = this.#entry(type, options, resolved);
    await entry.lease.current(options).catch((error: unknown) => {
      throw this.endpoint.explain(error, resolved);
    });
    return entry;
  }

  async #find(type: ResourceName, cluster: string, signal: AbortSignal | undefined): Promise<ResolvedName> {
    const either = new AbortController();
    const cancels = [signal, this.#stopping.signal].map((each) => onAbort(each, () => either.abort(each?.reason)));
    return this.endpoint.find(type, cluster, either).finally(() => cancels.forEach((cancel) => cancel()));
  }

  async get(type: ResourceName, cluster: string, key: string, options: ReadOptions): Promise<KubeObject | undefined> {
    const { lease, resolved } = this.#current(type, options) ?? (await this.#whenCurrent(type, cluster, options));
    return lease.get(joinClusterKey(cluster, resolved?.namespaced ? key : splitKey(key).name));
  }

  async list(type: ResourceName, cluster: string, options: ListOptions): Promise<KubeObject[]> {
    const entry = this.#current(type, options) ?? (await this.#whenCurrent(type, cluster, options));
    const query = queryFor(entry, options);
    if (cluster === ALL_CLUSTERS) return entry.lease.list(query);
    const candidates = query.namespace
      ? entry.lease.byIndex(BY_NAMESPACE, scopedValue(cluster, query.namespace))
      : entry.lease.byIndex(BY_CLUSTER, cluster);
    return matching(candidates, { ...query, namespace: undefined });
  }

  async byIndex(
    type: ResourceName,
    cluster: string,
    index: string,
    value: string,
    options: ListOptions,
  ): Promise<KubeObject[]> {
    this.#indexes.check(type, options, index);
    const entry = this.#current(type, options) ?? (await this.#whenCurrent(type, cluster, options));
    return matching(entry.lease.byIndex(fieldIndexName(index), scopedValue(cluster, value)), queryFor(entry, options));
  }

  stop(): Promise<void> {
    this.#stopping.abort(new KubeError("CLOSED", "The wildcard cache has stopped."));
    this.#entries.clear();
    return this.pool.stop();
  }
}

function install(lease: Lease, { name, valuesOf }: FieldIndex): void {
  lease.addIndex(fieldIndexName(name), fieldIndex(valuesOf));
}
