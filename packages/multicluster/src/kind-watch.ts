import { KubeError } from "@kubeloom/client";
import type { ApiResource, KubeObject } from "@kubeloom/client";
import type { InformerPool, InformerStatus } from "@kubeloom/informer";
import { abortable, backoffMs, describeKind, messageOf, sleep } from "@kubeloom/client/internal";
import type { FleetKind, Lease } from "./fleet-kind.ts";
import type { ClusterFailure } from "./provider.ts";
import type { ResourceStatus } from "./types.ts";

/** Stands for every namespace. */
export const ALL = "";

export interface WatchHost {
  readonly cluster: string;
  readonly pool: InformerPool;
  /** Resolves at the cluster's turn to start. */
  readonly turn: Promise<void>;
  changed(): void;
  report(error: Error, description: string): void;
}

/** One kind in one cluster: it finds the kind there, and then holds a lease for each wanted namespace. */
export class KindWatch {
  readonly #host: WatchHost;
  readonly #kind: FleetKind;
  readonly #held = new Map<string, { readonly lease: Lease; cached: boolean }>();
  readonly #stopping = new AbortController();
  #namespaces: ReadonlySet<string> = new Set();
  #resolved: ApiResource | undefined;
  /** The status until the kind has been found. */
  #finding: InformerStatus = { state: "syncing", since: new Date() };

  constructor(host: WatchHost, kind: FleetKind) {
    this.#host = host;
    this.#kind = kind;
    void this.#find();
  }

  async #find(): Promise<void> {
    const { signal } = this.#stopping;
    const { type } = this.#kind;
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        await abortable(this.#host.turn, signal);
        this.#resolved = (await this.#host.pool.client.discovery.resolve(type, {
          signal,
          retry: false,
        })) as ApiResource;
        if (!signal.aborted) this.want(this.#namespaces);
        return this.#host.changed();
      } catch (thrown) {
        if (signal.aborted) return;
        const error = thrown as Error;
        if (messageOf(error) !== this.#finding.error?.message) {
          this.#finding = { ...this.#finding, error };
          this.#host.report(error, describeKind(type));
          this.#host.changed();
        }
        await sleep(backoffMs(failures, error), signal).catch(() => {});
      }
    }
  }

  get #scopes(): ReadonlySet<string> {
    return this.#namespaces.has(ALL) || this.#resolved?.namespaced === false ? new Set([ALL]) : this.#namespaces;
  }

  /** Starts and stops only what differs. */
  want(namespaces: ReadonlySet<string>): void {
    this.#namespaces = namespaces;
    if (!this.#resolved) return;
    const scopes = this.#scopes;
    for (const [namespace, { lease }] of this.#held) {
      if (scopes.has(namespace)) continue;
      this.#held.delete(namespace);
      lease.release();
    }
    for (const namespace of scopes) {
      if (this.#held.has(namespace)) continue;
      const lease = this.#host.pool.lease<KubeObject, string>(this.#kind.type, {
        namespace,
        signal: this.#stopping.signal,
      });
      const held = { lease, cached: lease.synced };
      this.#held.set(namespace, held);
      this.#kind.join(this.#host.cluster, lease);
      lease.onStatus(() => {
        held.cached ||= lease.synced;
        this.#host.changed();
      });
    }
  }

  get status(): ResourceStatus[] {
    return [...this.#scopes].map((scope) => {
      const { lease, cached = false } = this.#held.get(scope) ?? {};
      const [status, size] = [lease?.status ?? this.#finding, cached ? lease!.size : 0];
      return { ...this.#kind.type, namespace: scope || undefined, ...status, resolved: this.#resolved, cached, size };
    });
  }

  /** Whether some part has neither synced nor failed yet. */
  get starting(): boolean {
    if (!this.#resolved) return !this.#finding.error;
    return this.#within(undefined).some(({ lease }) => !lease.synced && !lease.status.error);
  }

  /** Whether all of a namespace is watched, or without one, all of the cluster. */
  covers(namespace: string | undefined): boolean {
    const scopes = this.#scopes;
    return scopes.has(ALL) || scopes.has(namespace ?? ALL);
  }

  #within(namespace: string | undefined): { readonly lease: Lease; readonly cached: boolean }[] {
    if (!namespace) return [...this.#held.values()];
    const held = this.#held.get(ALL) ?? this.#held.get(namespace);
    return held ? [held] : [];
  }

  /** The leases that have something to read, current or not. */
  readable(namespace: string | undefined): Lease[] {
    return this.#within(namespace).flatMap(({ lease, cached }) => (cached ? lease : []));
  }

  /** The leases, once they are sound to read. Rejects with the cause if they cannot be. */
  async current(namespace: string | undefined, signal: AbortSignal | undefined): Promise<Lease[]> {
    if (!this.#resolved) throw this.#finding.error ?? this.#notSynced();
    const leases = this.#within(namespace).map(({ lease }) => lease);
    for (const lease of leases) await lease.current({ signal });
    return leases;
  }

  /** Whether the cluster has said what it calls the kind, or has failed to. */
  get answered(): boolean {
    return this.#resolved !== undefined || this.#finding.error !== undefined;
  }

  failure(namespace: string | undefined): ClusterFailure | undefined {
    const { cluster } = this.#host;
    if (!this.#resolved) return { cluster, error: this.#finding.error ?? this.#notSynced(), stale: false };
    const behind = this.#within(namespace).filter(({ lease }) => lease.status.state !== "live");
    const worst = behind.find(({ cached }) => !cached) ?? behind[0];
    return worst && { cluster, error: worst.lease.status.error ?? this.#notSynced(), stale: worst.cached };
  }

  #notSynced(): KubeError {
    return new KubeError("NOT_SYNCED", `${describeKind(this.#kind.type)} has not synced yet.`);
  }

  stop(): void {
    this.#stopping.abort();
    this.#held.clear();
  }
}
