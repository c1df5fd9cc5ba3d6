import type { ClientConfig, ResourceName } from "@kubeloom/client";
import { CLIENT_OPTIONS, stopOnAbort } from "@kubeloom/client/internal";
import type { Query } from "@kubeloom/indexer";
import { checkOptions } from "@kubeloom/indexer/internal";
import type { ClusterView, InformerStatus, ReadyOptions } from "@kubeloom/informer";
import { ClusterSet, failureOf, KIND_SETTINGS, type Progress } from "@kubeloom/informer/internal";
import { ALL_CLUSTERS, checkClusterName } from "../keys.ts";
import type { ShardFailure, WorkspaceProviderOptions } from "./options.ts";
import type { Shard } from "./shard.ts";
import { Shards } from "./shards.ts";

/** The workspaces that bind one APIExport, on every shard that its endpoint slice lists. */
export class WorkspaceProvider extends ClusterSet<ShardFailure> {
  readonly #shards: Shards;

  /** Starts at once. `config` leads to the workspace with the slice; its credentials go to every URL listed there. */
  constructor(config: ClientConfig, options: WorkspaceProviderOptions) {
    checkOptions(options, ["endpointSlice", "marker", "syncWaitMs", "onError", ...KIND_SETTINGS, ...CLIENT_OPTIONS]);
    // A shard holds many workspaces, so a slow one is worth a longer wait than a fleet's cluster is.
    super({ members: "workspaces", syncWaitMs: options.syncWaitMs ?? 15_000, onError: options.onError });
    this.#shards = new Shards(config, options, {
      clusterChanged: (cluster) => this.#engage(cluster),
      progressed: () => this.progressed({ roster: true }),
    });
    stopOnAbort(options.signal, this.stopped, () => this.stop());
  }

  #shardOf(cluster: string): Shard | undefined {
    return [...this.#shards].find(({ home }) => home === this.homeOf(cluster));
  }

  /** Engages, disengages or moves a cluster. If two shards have it, it stays with the one that had it first. */
  #engage(cluster: string): void {
    if (this.#shardOf(cluster)?.clusters.has(cluster)) return;
    this.place(cluster, [...this.#shards].find(({ clusters }) => clusters.has(cluster))?.home);
  }

  protected roster(): readonly Progress[] {
    return [this.#shards, ...this.#shards].map(({ progress }) => progress);
  }

  /** A shard starts a kind's watch when it is first asked for it. */
  protected demand(): void {}

  /** The URLs that are followed now, each with the status of the watch that finds its clusters. */
  get shards(): { readonly url: string; readonly status: InformerStatus }[] {
    return [...this.#shards].map(({ url, progress }) => ({ url, status: progress.status }));
  }

  /** The slice has been read, and each shard's clusters are engaged. A shard that is failing is not waited for. */
  async ready(options: ReadyOptions = {}): Promise<void> {
    await this.#shards.ready(options);
    await this.until(() => !this.roster().some(({ starting }) => starting), options.signal);
  }

  override cluster(name: string): ClusterView {
    checkClusterName(name);
    return super.cluster(name);
  }

  failures(type: ResourceName, { namespace }: Pick<Query, "namespace"> = {}): ShardFailure[] {
    const ofClusters = this.failuresOfMembers(type, namespace).map((failure) => ({
      ...failure,
      shard: this.#shardOf(failure.cluster)!.url,
    }));
    const ofMembership = [this.#shards, ...this.#shards].flatMap(({ url, progress }) => {
      const failure = failureOf(progress);
      return failure ? [{ cluster: ALL_CLUSTERS, shard: url, ...failure }] : [];
    });
    return [...ofClusters, ...ofMembership];
  }

  protected release(): Promise<void> {
    return this.#shards.stop();
  }
}
