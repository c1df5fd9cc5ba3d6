import { Client, KubeError, type ClientConfig, type Kind, type KubeObject } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import { createInformer, type Informer, type InformerStatus, type ReadyOptions } from "@kubeloom/informer";
import type { Subscription } from "@kubeloom/informer";
import { ALL_CLUSTERS } from "../keys.ts";
import type { ShardFailure, WorkspaceProviderOptions } from "./options.ts";
import { Shard } from "./shard.ts";

interface EndpointSlice extends KubeObject {
  readonly status?: { readonly endpoints?: readonly { readonly url?: string }[] | null };
}

const ENDPOINT_SLICE: Kind<EndpointSlice> = {
  apiVersion: "apis.kcp.io/v1alpha1",
  kind: "APIExportEndpointSlice",
  resource: "apiexportendpointslices",
  namespaced: false,
};

export interface ShardListener {
  /** A shard has come, before any of its clusters does. */
  added(shard: Shard): void;
  /** A cluster may have gained or lost its place on a shard. */
  changed(cluster: string): void;
  failed(error: Error): void;
}

/** Keeps one shard running for each URL of an APIExportEndpointSlice. */
export class Shards implements Iterable<Shard> {
  readonly #config: ClientConfig;
  readonly #options: WorkspaceProviderOptions;
  readonly #listener: ShardListener;
  readonly #client: Client;
  readonly #slice: Informer<EndpointSlice>;
  readonly #subscription: Subscription;
  readonly #running = new Map<string, Shard>();
  /** Why the slice, though it can be read, does not give all its shards: it is absent, or has a URL of no use. */
  #problem: InformerStatus | undefined;

  constructor(config: ClientConfig, options: WorkspaceProviderOptions, listener: ShardListener) {
    const { endpointSlice: name, onError } = options;
    if (typeof name !== "string" || !/^[a-z0-9][a-z0-9.-]*$/.test(name))
      throw new TypeError(`${JSON.stringify(name)} is not the name of an APIExportEndpointSlice.`);
    this.#config = config;
    this.#options = options;
    this.#listener = listener;
    this.#client = new Client(config, { ...options, signal: undefined });
    this.#slice = createInformer(this.#client, ENDPOINT_SLICE, {
      fieldSelector: `metadata.name=${name}`,
      onError: onError && ((error) => onError(error, this.#slice.description)),
    });
    this.#subscription = this.#slice.subscribe(() => this.#follow());
    // A slice that is absent from the start causes no event.
    this.#subscription.ready().then(
      () => this.#slice.synced && this.#slice.size === 0 && this.#follow(),
      () => {},
    );
  }

  [Symbol.iterator](): Iterator<Shard> {
    return this.#running.values();
  }

  #follow(): void {
    const name = this.#options.endpointSlice;
    const slice = this.#slice.get(name);
    const urls = new Set(slice?.status?.endpoints?.map(({ url = "" }) => url.replace(/\/+$/, "")));
    let error = slice
      ? undefined
      : new KubeError("NOT_FOUND", `There is no APIExportEndpointSlice "${name}" at ${this.#client.url}.`);
    for (const url of urls) {
      if (this.#running.has(url)) continue;
      try {
        const shard = new Shard(url, this.#config, this.#options, (cluster) => this.#listener.changed(cluster));
        this.#running.set(url, shard);
        this.#listener.added(shard);
      } catch (cause) {
        const message = `APIExportEndpointSlice "${name}" lists a URL that cannot be used: ${messageOf(cause)}`;
        error = new KubeError("BAD_CONFIG", message, { cause });
      }
    }
    const gone = [...this.#running.values()].filter(({ url }) => !urls.has(url));
    for (const { url } of gone) this.#running.delete(url);
    for (const shard of gone) {
      for (const cluster of shard.clusters.keys()) this.#listener.changed(cluster);
      void shard.stop();
    }
    this.#problem = error && { state: "stale", error, since: this.#problem?.since ?? new Date() };
    if (error) this.#listener.failed(error);
  }

  /** Of the list of shards, not of the shards on it. */
  get status(): InformerStatus {
    const { status } = this.#slice;
    return status.state === "live" ? (this.#problem ?? status) : status;
  }

  /** What a read across shards must report if the list of shards may be incomplete. */
  get failures(): ShardFailure[] {
    const { error } = this.status;
    const stale = this.#slice.status.state === "stale";
    return error ? [{ cluster: ALL_CLUSTERS, shard: this.#client.url, error, stale }] : [];
  }

  /** The shards that were there at the start are running. */
  ready(options?: ReadyOptions): Promise<void> {
    return this.#subscription.ready(options);
  }

  /** Waits until each shard has told its clusters or is failing, also those that come meanwhile. Gives the failures. */
  async settled(signal: AbortSignal | undefined): Promise<Error[]> {
    const failures = new Map<Shard, Error>();
    for (const shard of this) {
      await shard.ready({ signal, failFast: true }).catch((error: Error) => {
        signal?.throwIfAborted();
        failures.set(shard, error);
      });
    }
    return [...this].flatMap((shard) => failures.get(shard) ?? []);
  }

  async stop(): Promise<void> {
    const shards = [...this];
    this.#running.clear();
    await Promise.all([this.#slice.stop(), this.#client.close(), ...shards.map((shard) => shard.stop())]);
  }
}
