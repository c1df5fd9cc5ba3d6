import { Client, type ClientConfig, type KubeObject, type Unstructured } from "@kubeloom/client";
import { reportError } from "@kubeloom/client/internal";
import type { InformerEvent } from "@kubeloom/informer";
import { progressOf, type Progress, type SharedInformer } from "@kubeloom/informer/internal";
import { Informers } from "../informers.ts";
import { clusterOf } from "../keys.ts";
import type { Marker, WorkspaceProviderOptions } from "./options.ts";

interface Binding extends KubeObject {
  readonly status?: { readonly conditions?: readonly { readonly type: string; readonly status: string }[] | null };
}

const READY_BINDING: Marker = {
  type: { apiVersion: "apis.kcp.io/v1alpha1", kind: "APIBinding", resource: "apibindings", namespaced: false },
  isReady: (binding) =>
    (binding as Binding).status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false,
};

export interface ShardListener {
  /** A cluster may have gained or lost its place on a shard. */
  clusterChanged(cluster: string): void;
  /** The status of the slice or of a shard may have changed. */
  progressed(): void;
}

/** One URL of an endpoint slice: its caches, and the clusters that have a ready marker there. */
export class Shard {
  readonly url: string;
  readonly home: Informers;
  /** The keys of each cluster's ready markers. A cluster with none is not here. */
  readonly clusters = new Map<string, Set<string>>();
  readonly #client: Client;
  /** Apart from `home`, so that no transform of the user's can hide what makes a marker ready. */
  readonly #markerCaches: Informers;
  readonly #markers: SharedInformer;
  /** Whether the clusters that were there at the start have been told. */
  #hasTold = false;

  constructor(url: string, config: ClientConfig, given: WorkspaceProviderOptions, listener: ShardListener) {
    const { marker = READY_BINDING } = given;
    const onError = (error: Error, what: string): void => reportError(given.onError, error, `${what} at ${url}`);
    const options = { ...given, signal: undefined, onError: given.onError && onError };
    this.url = url;
    this.#client = new Client({ ...config, server: url }, options);
    this.home = new Informers(this.#client, options);
    this.#markerCaches = new Informers(this.#client, { ...options, transform: undefined });
    this.#markers = this.#markerCaches.part(marker.type);
    this.#markers.onStatus(() => listener.progressed());
    const subscription = this.#markers.subscribe((event) => listener.clusterChanged(this.#note(event, marker)), {});
    const told = (): void => {
      this.#hasTold = true;
      listener.progressed();
    };
    // It rejects only at the stop.
    subscription.ready().then(told, () => {});
  }

  /** Returns the marker's cluster. */
  #note({ type, key, object }: InformerEvent<KubeObject>, marker: Marker): string {
    const cluster = clusterOf(object);
    const ready = this.clusters.get(cluster) ?? new Set();
    if (type !== "delete" && marker.isReady(object as Unstructured)) ready.add(key);
    else ready.delete(key);
    if (ready.size > 0) this.clusters.set(cluster, ready);
    else this.clusters.delete(cluster);
    return cluster;
  }

  /** Of the watch that tells which clusters there are. */
  get progress(): Progress {
    const { status } = this.#markers;
    return progressOf(`The shard at ${this.url}`, this.#hasTold ? status : { ...status, state: "syncing" });
  }

  async stop(): Promise<void> {
    await Promise.all([this.home.stop(), this.#markerCaches.stop(), this.#client.close()]);
  }
}
