import type { KubeObject, ResourceName } from "@kubeloom/client";
import { checkResourceName, describeKind } from "@kubeloom/client/internal";
import type { IndexFunction } from "@kubeloom/indexer";
import type { InformerLease, Subscriber } from "@kubeloom/informer";
import { MergedFeed } from "./merged-feed.ts";
import type { ClusterEvent } from "./provider.ts";
import type { KindName } from "./types.ts";

export type Lease = InformerLease<KubeObject, string>;

/** Clusters may differ in a kind's plural and scope, so across them only the kind names a resource. */
export function kindName(type: ResourceName): KindName {
  checkResourceName(type);
  if (!type.kind) throw new TypeError(`Across clusters, ${describeKind(type)} must be named with its \`kind\`.`);
  return { apiVersion: type.apiVersion, kind: type.kind };
}

/** What one kind has in common across clusters: its indexes and its subscribers. */
export class FleetKind {
  readonly type: KindName;
  readonly description: string;
  /** Whether a subscription or a read has named it. */
  demanded = false;
  /** The one wait that reads across clusters make. */
  firstWait: Promise<void> | undefined;
  readonly #indexes = new Map<string, IndexFunction<KubeObject>>();
  /** With the name of each one's cluster. */
  readonly #leases = new Map<Lease, string>();
  readonly #onError: ((error: Error) => void) | undefined;
  /** It exists while there are subscribers. */
  #feed: MergedFeed | undefined;
  #subscribers = 0;

  constructor(type: KindName, onError: ((error: Error, description: string) => void) | undefined) {
    this.type = type;
    this.description = `${describeKind(type)} in all clusters`;
    this.#onError = onError && ((error) => onError(error, this.description));
  }

  addIndex(name: string, valuesOf: IndexFunction<KubeObject>): void {
    if (this.#indexes.has(name)) throw new Error(`${this.description} has an index called "${name}" already.`);
    this.#indexes.set(name, valuesOf);
    for (const lease of this.#leases.keys()) lease.addIndex(name, valuesOf);
  }

  checkIndex(name: string): void {
    if (!this.#indexes.has(name))
      throw new Error(`${this.description} has no index called "${name}". Call addIndex().`);
  }

  /** The lease takes part until it is released. */
  join(cluster: string, lease: Lease): void {
    for (const [name, valuesOf] of this.#indexes) lease.addIndex(name, valuesOf);
    this.#leases.set(lease, cluster);
    this.#feed?.attach(cluster, lease);
    lease.whenReleased(() => {
      this.#leases.delete(lease);
      this.#feed?.detach(lease);
    });
  }

  subscribe(subscriber: Subscriber<ClusterEvent<KubeObject>>): ReturnType<MergedFeed["subscribe"]> {
    if (!this.#feed) {
      this.#feed = new MergedFeed(this.description, this.#onError);
      for (const [lease, cluster] of this.#leases) this.#feed.attach(cluster, lease);
    }
    const subscribed = this.#feed.subscribe(subscriber);
    this.#subscribers++;
    subscribed.subscription.onClose(() => --this.#subscribers === 0 && this.stop());
    return subscribed;
  }

  /** Ends every subscription. */
  stop(): void {
    const feed = this.#feed;
    this.#feed = undefined;
    feed?.stop();
  }
}
