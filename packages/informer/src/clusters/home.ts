import type { Client, KubeObject, ResourceName } from "@kubeloom/client";
import type { Index } from "../indexes.ts";
import type { Membership, Part } from "../merge/part.ts";
import type { ListOptions, ReadOptions } from "../reader.ts";

/** Where clusters are cached: a fleet member's pool, which has one, or a kcp shard, which has many. */
export interface Home {
  /** Set if it has many. */
  readonly membership?: Membership | undefined;
  /** Undefined if the kind is not watched there. */
  part(type: ResourceName): Part | undefined;
  /** Whether a key lies outside what is watched of a kind. A home that watches everything needs none. */
  excludes?(type: ResourceName, key: string): boolean;
  clientOf(cluster: string): Client;
  /** These three keep the promises of a `Reader`. */
  get(type: ResourceName, cluster: string, key: string, options: ReadOptions): Promise<KubeObject | undefined>;
  list(type: ResourceName, cluster: string, options: ListOptions): Promise<KubeObject[]>;
  byIndex(
    type: ResourceName,
    cluster: string,
    index: Index,
    value: string,
    options: ListOptions,
  ): Promise<KubeObject[]>;
}
