import { KubeError, type KubeObject } from "@kubeloom/client";
import { splitClusterKey } from "@kubeloom/indexer";
import type { CacheFeed, InformerEvent, InformerStatus, ReadyOptions, Subscriber } from "../feed.ts";
import type { Merge } from "../merge/merge.ts";
import type { ClusterFeed } from "./provider.ts";
import { withPlainKeys } from "./view.ts";

/** What the feeds of one kind need of their provider. */
export interface FeedHost {
  readonly merge: Merge;
  isMember(cluster: string): boolean;
  /** Whether there are clusters, and none of them watches the kind. */
  isUnwatched(): boolean;
  /** Whether a plain key of this cluster lies outside what is watched. */
  excludes(cluster: string, key: string): boolean;
  /** Whether it is still being found out which clusters there are. */
  isFindingMembers(): boolean;
  /** A subscription has named the kind. */
  demand(): void;
  /** Waits for a condition on the merge, but no longer than the provider waits for slow clusters. */
  waitBriefly(condition: () => boolean, signal: AbortSignal | undefined): Promise<void>;
}

/** Undefined for a key of the user's own, which names no cluster. */
function clusterInKey(key: string): string | undefined {
  try {
    return key.includes("|") ? splitClusterKey(key).cluster : undefined;
  } catch {
    return undefined;
  }
}

async function settle(
  host: FeedHost,
  isStarting: () => boolean,
  status: () => InformerStatus,
  { signal, failFast }: ReadyOptions,
): Promise<void> {
  await host.waitBriefly(() => !isStarting(), signal);
  const { state, error } = status();
  if (failFast && state !== "live")
    throw error ?? new KubeError("NOT_SYNCED", `${host.merge.description} has not synced yet.`);
}

export function feedOfAll(host: FeedHost): ClusterFeed<KubeObject> {
  const { merge } = host;
  const status = (): InformerStatus => {
    if (!host.isUnwatched()) return merge.status;
    const error = new KubeError("NOT_WATCHED", `${merge.description}: no cluster has it among its resources.`);
    return { state: "idle", since: merge.status.since, error };
  };
  return {
    description: merge.description,
    get status() {
      return status();
    },
    subscribe(subscriber, { signal } = {}) {
      host.demand();
      const gate = (options: ReadyOptions): Promise<void> => settle(host, () => merge.starting, status, options);
      return merge.subscribe(subscriber as Subscriber<InformerEvent<KubeObject>>, { gate, signal });
    },
    writesShown(writes, key) {
      const cluster = clusterInKey(key);
      return cluster === undefined ? undefined : merge.partServing(cluster)?.writesShown(writes);
    },
    excludes(key) {
      const cluster = clusterInKey(key);
      return cluster !== undefined && host.excludes(cluster, splitClusterKey(key).key);
    },
  };
}

/** One cluster's share, with plain keys. It goes on if the cluster leaves and comes back. */
export function feedOfOne(host: FeedHost, description: string, cluster: string): CacheFeed<KubeObject> {
  const { merge } = host;
  const since = new Date();
  const status = (): InformerStatus => {
    const part = merge.partServing(cluster);
    if (part || merge.status.state === "stopped") return (part ?? merge).status;
    const error = host.isMember(cluster)
      ? new KubeError("NOT_WATCHED", `${description} is not watched.`)
      : new KubeError("NOT_MEMBER", `Cluster "${cluster}" is not a member.`);
    return { state: "idle", since, error };
  };
  const isStarting = (): boolean => merge.partServing(cluster)?.starting ?? host.isFindingMembers();
  return {
    description,
    get status() {
      return status();
    },
    subscribe(subscriber, { signal } = {}) {
      host.demand();
      const gate = (options: ReadyOptions): Promise<void> => settle(host, isStarting, status, options);
      return merge.subscribe(withPlainKeys(cluster, subscriber), { cluster, gate, signal });
    },
    writesShown: (writes) => merge.partServing(cluster)?.writesShown(writes),
    excludes: (key) => host.excludes(cluster, key),
  };
}
