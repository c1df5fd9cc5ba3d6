import { Client, type ClientConfig, type KubeObject, type ResourceName, type Unstructured } from "@kubeloom/client";
import type { InformerStatus, ReadyOptions } from "@kubeloom/informer";
import type { ClusterEvent, FeedSubscription } from "@kubeloom/multicluster";
import { ALL_CLUSTERS, clusterOf } from "../keys.ts";
import { WildcardCache } from "../wildcard-cache.ts";
import type { Marker, WorkspaceProviderOptions, WorkspaceResults } from "./options.ts";

interface Binding extends KubeObject {
  readonly status?: { readonly conditions?: readonly { readonly type: string; readonly status: string }[] | null };
}

const READY_BINDING: Marker = {
  type: { apiVersion: "apis.kcp.io/v1alpha1", kind: "APIBinding", resource: "apibindings", namespaced: false },
  isReady: (binding) =>
    (binding as Binding).status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false,
};

/** One URL of an endpoint slice: its cache, and the clusters that have a ready marker there. */
export class Shard {
  readonly url: string;
  readonly cache: WildcardCache;
  /** The keys of each cluster's ready markers. A cluster with none is not here. */
  readonly clusters = new Map<string, Set<string>>();
  readonly #client: Client;
  /** Apart from `cache`, so that no transform of the user's can hide what makes a marker ready. */
  readonly #markerCache: WildcardCache;
  readonly #marker: Marker;
  readonly #subscription: FeedSubscription;
  readonly #onChange: (cluster: string) => void;

  constructor(
    url: string,
    config: ClientConfig,
    { marker = READY_BINDING, ...given }: WorkspaceProviderOptions,
    onChange: (cluster: string) => void,
  ) {
    const { onError } = given;
    const options = {
      ...given,
      signal: undefined,
      onError: onError && ((error: Error, description: string) => onError(error, `${description} at ${url}`)),
    };
    this.url = url;
    this.#marker = marker;
    this.#onChange = onChange;
    this.#client = new Client({ ...config, server: url }, options);
    this.cache = new WildcardCache(this.#client, options);
    this.#markerCache = new WildcardCache(this.#client, { ...options, transform: undefined });
    this.#subscription = this.#markerCache.feed(marker.type).subscribe((event) => this.#onMarker(event));
  }

  #onMarker({ type, cluster, key, object }: ClusterEvent<Unstructured>): void {
    const ready = this.clusters.get(cluster) ?? new Set();
    if (type !== "delete" && this.#marker.isReady(object)) ready.add(key);
    else ready.delete(key);
    if (ready.size > 0) this.clusters.set(cluster, ready);
    else this.clusters.delete(cluster);
    this.#onChange(cluster);
  }

  /** Of the watch that tells which clusters there are. */
  get status(): InformerStatus {
    return this.#markerCache.feed(this.#marker.type).status;
  }

  /** The clusters that were there at the start are known. */
  ready(options: ReadyOptions): Promise<void> {
    return this.#subscription.ready(options);
  }

  /** This shard's part of a read across shards, for the clusters that `owns` accepts. Only an abort rejects. */
  async gather<T extends KubeObject>(
    type: ResourceName,
    read: (cache: WildcardCache) => Promise<T[]>,
    owns: (cluster: string) => boolean,
    signal: AbortSignal | undefined,
  ): Promise<WorkspaceResults<T>> {
    let objects: T[] = [];
    let stale = true;
    let error: Error | undefined;
    let markerError: Error | undefined;
    try {
      await this.ready({ signal, failFast: true }).catch((thrown: Error) => Promise.reject((markerError = thrown)));
      objects = await read(this.cache);
      [error, markerError] = [this.cache.feed(type).status.error, this.status.error];
    } catch (thrown) {
      signal?.throwIfAborted();
      [error, stale] = [thrown as Error, false];
    }
    const shard = this.url;
    const failures = error
      ? [...this.clusters.keys()].filter(owns).map((cluster) => ({ cluster, shard, error, stale }))
      : [];
    if (markerError) failures.push({ cluster: ALL_CLUSTERS, shard, error: markerError, stale });
    const items = objects.map((object) => ({ cluster: clusterOf(object), object }));
    return { items: items.filter(({ cluster }) => owns(cluster)), failures };
  }

  async stop(): Promise<void> {
    await Promise.all([this.cache.stop(), this.#markerCache.stop(), this.#client.close()]);
  }
}
