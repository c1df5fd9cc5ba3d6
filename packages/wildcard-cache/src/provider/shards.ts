import { Client, KubeError, type ClientConfig, type Kind, type KubeObject } from "@kubeloom/client";
import { messageOf, reportError } from "@kubeloom/client/internal";
import { createInformer, type Informer, type InformerStatus, type ReadyOptions } from "@kubeloom/informer";
import { progressOf, type Progress } from "@kubeloom/informer/internal";
import type { WorkspaceProviderOptions } from "./options.ts";
import { Shard, type ShardListener } from "./shard.ts";

interface EndpointSlice extends KubeObject {
  readonly status?: { readonly endpoints?: readonly { readonly url?: string }[] | null };
}

const ENDPOINT_SLICE: Kind<EndpointSlice> = {
  apiVersion: "apis.kcp.io/v1alpha1",
  kind: "APIExportEndpointSlice",
  resource: "apiexportendpointslices",
  namespaced: false,
};

/** Keeps one shard running for each URL of an APIExportEndpointSlice. */
export class Shards implements Iterable<Shard> {
  readonly #config: ClientConfig;
  readonly #options: WorkspaceProviderOptions;
  readonly #listener: ShardListener;
  readonly #client: Client;
  readonly #slice: Informer<EndpointSlice>;
  /** Whether the shards that were there at the start are running. */
  #hasFollowed = false;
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
      onError,
    });
    this.#slice.onStatus(() => listener.progressed());
    // A slice that is absent from the start causes no event. The wait rejects only at the stop.
    this.#slice
      .subscribe(() => this.#follow())
      .ready()
      .then(
        () => {
          if (!this.#hasFollowed) this.#follow();
        },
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
        this.#running.set(url, new Shard(url, this.#config, this.#options, this.#listener));
      } catch (cause) {
        const message = `APIExportEndpointSlice "${name}" lists a URL that cannot be used: ${messageOf(cause)}`;
        error = new KubeError("BAD_CONFIG", message, { cause });
      }
    }
    const gone = [...this.#running.values()].filter(({ url }) => !urls.has(url));
    for (const { url } of gone) this.#running.delete(url);
    for (const shard of gone) {
      for (const cluster of shard.clusters.keys()) this.#listener.clusterChanged(cluster);
      void shard.stop();
    }
    this.#problem = error && { state: "stale", error, since: this.#problem?.since ?? new Date() };
    this.#hasFollowed = true;
    if (error) reportError(this.#options.onError, error, "the endpoint slice");
    this.#listener.progressed();
  }

  /** The URL of the workspace that has the slice. */
  get url(): string {
    return this.#client.url;
  }

  /** Of the list of shards, not of the shards on it. */
  get progress(): Progress {
    const { description, status } = this.#slice;
    if (!this.#hasFollowed) return progressOf(description, { ...status, state: "syncing" });
    if (status.state !== "live" || !this.#problem) return progressOf(description, status);
    // Clusters may be missing, not merely out of date.
    return { ...progressOf(description, this.#problem), readable: false };
  }

  /** The slice has been read, and its shards are running. */
  ready(options: ReadyOptions): Promise<void> {
    return this.#slice.ready(options);
  }

  async stop(): Promise<void> {
    const shards = [...this];
    this.#running.clear();
    await Promise.all([this.#slice.stop(), this.#client.close(), ...shards.map((shard) => shard.stop())]);
  }
}
