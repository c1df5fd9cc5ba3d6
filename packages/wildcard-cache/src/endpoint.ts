import { ApiError, hasCode, KubeError } from "@kubeloom/client";
import { describeKind, groupOf } from "@kubeloom/client/internal";
import type { CallOptions, Client, KubeObject, ResolvedName, ResourceName } from "@kubeloom/client";
import { ALL_CLUSTERS, checkClusterName, CLUSTER_ANNOTATION } from "./keys.ts";
import type { WildcardCacheOptions } from "./options.ts";

/** Each client remembers its cluster's discovery, so the latest are kept for the views that come next. */
const MAX_CLIENTS = 1024;
const MAX_HINTS = 3;
const SAMPLED_NAMESPACES = 100;

/** A shard or a virtual workspace: the clients of its clusters, and the names that it serves kinds under. */
export class Endpoint {
  readonly wildcard: Client;
  readonly isVirtual: boolean;
  readonly #base: Client;
  readonly #identityHashes: ReadonlyMap<string, string>;
  readonly #discoveryCluster: string;
  readonly #clients = new Map<string, Client>();
  readonly #found = new Map<string, ResolvedName>();
  /** The clusters that were last asked about, newest first. */
  #hints: readonly string[] = [];

  constructor(base: Client, { identityHashes = {}, discoveryCluster = "root" }: WildcardCacheOptions) {
    const { pathname } = new URL(base.url);
    this.isVirtual = /\/services\/apiexport\/[^/]+\/[^/]+$/.test(pathname);
    if (!this.isVirtual && /\/clusters\/[^/]+$/.test(pathname)) {
      throw new KubeError(
        "BAD_CONFIG",
        `${base.url} names a cluster. A wildcard cache needs the base URL of a shard or a virtual workspace: leave out /clusters/….`,
      );
    }
    checkClusterName(discoveryCluster);
    this.#base = base;
    this.#identityHashes = new Map(this.isVirtual ? [] : Object.entries(identityHashes));
    this.#discoveryCluster = discoveryCluster;
    this.wildcard = base.scoped({ path: `/clusters/${ALL_CLUSTERS}` });
  }

  clientOf(cluster: string): Client {
    let client = this.#clients.get(cluster);
    if (!client) {
      if (this.#clients.size >= MAX_CLIENTS) this.#clients.clear();
      this.#clients.set(cluster, (client = this.#base.scoped({ path: `/clusters/${cluster}` })));
    }
    return client;
  }

  /** Notes a cluster whose own discovery is likely to show the kinds that are asked for next. */
  hint(cluster: string): void {
    if (cluster !== ALL_CLUSTERS && !this.#hints.includes(cluster))
      this.#hints = [cluster, ...this.#hints].slice(0, MAX_HINTS);
  }

  /** Whose discovery to ask, the most trusted first. Across clusters, a shard does not show bound kinds. */
  async *#clustersToAsk(cluster: string, { signal }: CallOptions = {}): AsyncGenerator<string> {
    const named = new Set([ALL_CLUSTERS, ...(this.isVirtual ? [] : [this.#discoveryCluster, cluster, ...this.#hints])]);
    yield* named;
    if (this.isVirtual) return;
    const page = await this.wildcard
      .request<{ items?: KubeObject[] | null }>("/api/v1/namespaces", { query: { limit: SAMPLED_NAMESPACES }, signal })
      .catch((error: unknown) => (error instanceof ApiError ? undefined : Promise.reject(error as Error)));
    const sampled = new Set(page?.items?.flatMap(({ metadata }) => metadata?.annotations?.[CLUSTER_ANNOTATION] ?? []));
    yield* [...sampled].filter((each) => !named.has(each)).slice(0, MAX_HINTS);
  }

  /** A kind's plain resource name. The first answer holds for every cluster. */
  async find(name: ResourceName, cluster: string, options?: CallOptions): Promise<ResolvedName> {
    if (name.resource !== undefined) return name;
    const id = describeKind(name);
    let refusal: ApiError | undefined;
    for await (const asked of this.#clustersToAsk(cluster, options)) {
      try {
        const found = this.#found.get(id) ?? (await this.clientOf(asked).discovery.resolve(name, options));
        this.#found.set(id, found);
        return found;
      } catch (error) {
        if (hasCode(error, "UNKNOWN_KIND")) continue;
        if (!(error instanceof ApiError)) throw error;
        // A cluster that was only a guess may well be on another shard.
        if (asked === ALL_CLUSTERS || asked === cluster) refusal ??= error;
      }
    }
    const advice = this.isVirtual
      ? "The APIExport must offer it or claim it."
      : "Name it as { apiVersion, resource, namespaced }, or set discoveryCluster to a cluster that has it.";
    throw refusal ?? new KubeError("UNKNOWN_KIND", `The server does not serve ${id}, as far as it shows. ${advice}`);
  }

  /** The name to list and watch a kind by, across clusters. */
  async resolve(name: ResourceName, options?: CallOptions): Promise<ResolvedName> {
    const type = await this.find(name, ALL_CLUSTERS, options);
    const hash = this.#identityHashes.get(qualified(type));
    return hash ? { ...type, resource: `${type.resource}:${hash}` } : type;
  }

  /** A shard answers a missing or wrong identity hash as it does an absent kind. */
  explain(error: unknown, type: ResolvedName): unknown {
    if (this.isVirtual || !hasCode(error, "UNKNOWN_KIND")) return error;
    const advice = `If an APIExport offers it, identityHashes["${qualified(type)}"] must be that export's hash.`;
    return new KubeError("UNKNOWN_KIND", `${error.message} ${advice}`, { cause: error });
  }
}

function qualified({ apiVersion, resource }: ResolvedName): string {
  return [resource, groupOf(apiVersion)].filter(Boolean).join(".");
}
