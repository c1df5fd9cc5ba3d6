import { hasCode, KubeError } from "@kubeloom/client";
import { describeKind } from "@kubeloom/client/internal";
import type { Client, Kind, KubeObject, ResourceName } from "@kubeloom/client";
import { matcher, splitKey, type Query } from "@kubeloom/indexer";
import { formatLabelSelector } from "@kubeloom/indexer/internal";
import { share } from "@kubeloom/informer/internal";
import type { FleetKind, Lease } from "./fleet-kind.ts";
import type { Member } from "./member.ts";
import type { Abortable, ClusterView } from "./provider.ts";

export interface ViewHost {
  member(name: string): Member | undefined;
  demand(type: ResourceName): FleetKind;
  until(condition: () => boolean, signal: AbortSignal | undefined): Promise<void>;
}

/** It finds its cluster anew at each call, so it outlasts changes to it. What is not watched is read from the server. */
export class MemberView implements ClusterView {
  readonly name: string;
  readonly #host: ViewHost;

  constructor(name: string, host: ViewHost) {
    this.name = name;
    this.#host = host;
  }

  get client(): Client {
    const member = this.#host.member(this.name);
    if (!member) throw new KubeError("CLOSED", `There is no cluster "${this.name}".`);
    return member.pool.client;
  }

  /** Undefined if the cluster is there, but what is asked for is not all watched. */
  async #leases(kind: FleetKind, { namespace, signal }: Query & Abortable): Promise<Lease[] | undefined> {
    await this.#host.until(() => this.#host.member(this.name)?.watch(kind)?.answered !== false, signal);
    const member = this.#host.member(this.name);
    if (!member) return [];
    const watch = member.watch(kind);
    if (!watch?.covers(namespace)) return undefined;
    const replaced = (): boolean => this.#host.member(this.name)?.watch(kind) !== watch;
    try {
      const leases = await watch.current(namespace, signal);
      if (!replaced()) return leases;
    } catch (error) {
      if (!replaced() || !hasCode(error, "NOT_SYNCED", "CLOSED")) throw error;
    }
    return this.#leases(kind, { namespace, signal });
  }

  async get<T extends KubeObject>(type: Kind<T>, key: string, { signal }: Abortable = {}): Promise<T | undefined> {
    const leases = await this.#leases(this.#host.demand(type), { namespace: splitKey(key).namespace, signal });
    if (leases) return leases[0]?.get(key) as T | undefined;
    const found = await this.client.resource(type).find(key, { signal });
    return found && share(found);
  }

  async list<T extends KubeObject>(type: Kind<T>, options: Query & Abortable = {}): Promise<T[]> {
    const matches = matcher(options);
    const leases = await this.#leases(this.#host.demand(type), options);
    if (leases) return leases.flatMap((lease) => lease.list(options)) as T[];
    const { namespace, signal } = options;
    const labelSelector = formatLabelSelector(options.labelSelector ?? "");
    const { items } = await this.client.resource(type).list({ namespace, labelSelector, signal });
    return items.filter(matches).map((item) => share(item));
  }

  async byIndex<T extends KubeObject>(
    type: Kind<T>,
    index: string,
    value: string,
    { signal }: Abortable = {},
  ): Promise<T[]> {
    const kind = this.#host.demand(type);
    kind.checkIndex(index);
    const leases = (await this.#leases(kind, { signal })) ?? (await this.#watchedPart(kind, signal));
    return leases.flatMap((lease) => lease.byIndex(index, value)) as T[];
  }

  /** No server has our indexes, so an index query is over the namespaces that are watched. */
  async #watchedPart(kind: FleetKind, signal: AbortSignal | undefined): Promise<Lease[]> {
    const member = this.#host.member(this.name);
    const watch = member?.watch(kind);
    if (watch) return watch.current(undefined, signal);
    throw (
      member?.status.error ??
      new KubeError("NOT_SYNCED", `${describeKind(kind.type)} is not watched in cluster "${this.name}".`)
    );
  }
}
