import type { Write } from "@kubeloom/client";
import { isDeepStrictEqual } from "node:util";
import { Client, type ClientConfig } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import { InformerPool, type KindSettings } from "@kubeloom/informer";
import type { FleetKind } from "./fleet-kind.ts";
import { KindWatch, type WatchHost } from "./kind-watch.ts";
import type { ClusterFailure } from "./provider.ts";
import type { ClusterStatus, KindName, MultiClusterOptions } from "./types.ts";

/** The namespaces wanted of each kind. */
export type Wanted = ReadonlyMap<FleetKind, ReadonlySet<string>>;

export interface MemberHost {
  readonly options: Omit<MultiClusterOptions, "signal">;
  readonly settings: readonly { readonly type: KindName; readonly settings: KindSettings }[];
  nextTurn(signal: AbortSignal): Promise<void>;
  changed(cluster: string): void;
}

/** One cluster: its client, its pool, and a watch for each wanted kind. */
export class Member {
  readonly name: string;
  /** Whether it watches what is demanded, having no list of its own. */
  onDemand = false;
  readonly #host: MemberHost;
  readonly #watches = new Map<FleetKind, KindWatch>();
  #config: ClientConfig | Error | undefined;
  #wanted: Wanted = new Map();
  #link: (WatchHost & { readonly closing: AbortController }) | undefined;
  #failure: { readonly error: Error; readonly since: Date } | undefined;
  /** The latest failure of each informer that is not live. It is not told again. */
  readonly #logged = new Map<string, string>();

  constructor(name: string, host: MemberHost) {
    this.name = name;
    this.#host = host;
  }

  /** Throws the reason if there is no client. */
  get pool(): InformerPool {
    if (!this.#link) throw this.#failure!.error;
    return this.#link.pool;
  }

  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined {
    return this.#link?.pool.writesShown(writes);
  }

  watch(kind: FleetKind): KindWatch | undefined {
    return this.#watches.get(kind);
  }

  get starting(): boolean {
    return [...this.#watches.values()].some((watch) => watch.starting);
  }

  failure(kind: FleetKind, namespace: string | undefined): ClusterFailure | undefined {
    if (!this.#failure) return this.#watches.get(kind)?.failure(namespace);
    return this.#wanted.has(kind) ? { cluster: this.name, error: this.#failure.error, stale: false } : undefined;
  }

  get status(): ClusterStatus {
    const failure = this.#failure;
    const resources = [...this.#wanted].flatMap(([kind, namespaces]) => {
      if (!failure) return this.#watches.get(kind)?.status ?? [];
      const idle = { ...kind.type, ...failure, state: "idle", resolved: undefined, cached: false, size: 0 } as const;
      return [...namespaces].map((namespace) => ({ ...idle, namespace: namespace || undefined }));
    });
    return { name: this.name, error: failure?.error, resources };
  }

  configure(config: ClientConfig | Error): void {
    if (isDeepStrictEqual(config, this.#config)) return;
    const previous = this.#config;
    this.#config = config;
    try {
      if (config instanceof Error) throw config;
      const pool = this.#link?.pool;
      if (!pool) {
        this.#connect(config);
      } else if ((previous as ClientConfig).server === config.server) {
        pool.client.configure(config);
      } else {
        const old = pool.client;
        pool.setClient(new Client(config, this.#host.options));
        void old.close();
      }
      this.#failure = undefined;
    } catch (error) {
      void this.stop();
      this.#failure = { error: error as Error, since: new Date() };
    }
  }

  #connect(config: ClientConfig): void {
    const host = this.#host;
    const report = (error: Error, what: string): void => this.#report(error, what);
    const pool = new InformerPool(new Client(config, host.options), { ...host.options, onError: report });
    for (const { type, settings } of host.settings) pool.configure(type, settings);
    const closing = new AbortController();
    const turn = host.nextTurn(closing.signal);
    const changed = (): void => {
      for (const { description, status } of this.#logged.size > 0 ? pool.informers : [])
        if (status.state === "live") this.#logged.delete(description);
      host.changed(this.name);
    };
    this.#link = { cluster: this.name, pool, closing, turn, report, changed };
  }

  #report(error: Error, what: string): void {
    const text = messageOf(error);
    if (this.#logged.get(what) === text) return;
    this.#logged.set(what, text);
    const { onError } = this.#host.options;
    const description = `${what} in cluster ${this.name}`;
    if (onError) onError(error, description);
    else console.error("kubeloom: %s: %s", description, text);
  }

  want(wanted: Wanted): void {
    this.#wanted = wanted;
    if (!this.#link) return;
    for (const [kind, watch] of this.#watches) {
      if (wanted.has(kind)) continue;
      this.#watches.delete(kind);
      watch.stop();
    }
    for (const [kind, namespaces] of wanted) {
      const watch = this.#watches.get(kind) ?? new KindWatch(this.#link, kind);
      this.#watches.set(kind, watch);
      watch.want(namespaces);
    }
  }

  async stop(): Promise<void> {
    const link = this.#link;
    this.#link = undefined;
    for (const watch of this.#watches.values()) watch.stop();
    this.#watches.clear();
    link?.closing.abort();
    await Promise.all([link?.pool.stop(), link?.pool.client.close()]);
  }
}
