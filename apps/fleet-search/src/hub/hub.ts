import { hasCode, type Client, type ClientConfig, type ResourceName } from "@kubeloom/client";
import { describeKind, messageOf } from "@kubeloom/client/internal";
import { Controller, type Logger } from "@kubeloom/controller";
import { InformerPool, type InformerLease } from "@kubeloom/informer";
import type { MultiCluster } from "@kubeloom/multicluster";
import type { Catalog } from "../catalog/catalog.ts";
import { memberConfig } from "./member-config.ts";
import { ruleOf, specChanged } from "./rule.ts";
import { SecretWatch } from "./secrets.ts";
import { CLUSTER, REGISTRY, type Cluster, type ResourceRegistry } from "./types.ts";

/** Rejects at the first failure, and says what to do if the hub lacks the kind. */
async function firstSync(
  type: ResourceName,
  cache: Pick<InformerLease<Cluster>, "ready">,
  signal: AbortSignal,
): Promise<void> {
  try {
    await cache.ready({ signal, failFast: true });
  } catch (error) {
    if (!hasCode(error, "UNKNOWN_KIND")) throw error;
    throw new Error(
      `The hub does not serve ${describeKind(type)}. To add only what it lacks, run "fleet-search crds | kubectl apply -f -" with this hub's --kubeconfig and --context on both commands. Or search without a hub with --contexts.`,
    );
  }
}

/** Keeps the fleet equal to what the hub's Clusters, ResourceRegistries and Secrets ask for. It waits on no member. */
export class Hub {
  readonly pool: InformerPool;
  readonly clusters: InformerLease<Cluster>;
  readonly registries: InformerLease<ResourceRegistry>;
  readonly fleet: MultiCluster;
  readonly catalog: Catalog;
  readonly logger: Logger;
  readonly #controller: Controller<Cluster>;
  readonly #secrets = new Map<string, SecretWatch>();
  #started = false;

  constructor(client: Client, fleet: MultiCluster, catalog: Catalog, logger: Logger, signal: AbortSignal) {
    this.fleet = fleet;
    this.catalog = catalog;
    this.logger = logger;
    this.pool = new InformerPool(client, {
      managedFields: "drop",
      signal,
      onError: (error, watch) => {
        // A failure during start() is thrown from there, so logging it would say it twice.
        if (this.#started) logger.error({ watch }, messageOf(error));
      },
    });
    this.clusters = this.pool.lease(CLUSTER);
    this.registries = this.pool.lease(REGISTRY);
    this.#controller = new Controller({
      name: "members",
      for: this.clusters,
      logger,
      reconcile: (name) => this.#apply(name),
    });
    this.#controller.watch(this.registries, () => this.#names(), { filter: specChanged });
  }

  #names(): string[] {
    return this.clusters.synced ? this.clusters.list().map(({ metadata }) => metadata!.name!) : [];
  }

  /** Reads the hub and sets up every member once. Rejects if the hub cannot be read. */
  async start(signal: AbortSignal): Promise<void> {
    await firstSync(CLUSTER, this.clusters, signal);
    await firstSync(REGISTRY, this.registries, signal);
    this.#started = true;
    for (const name of this.#names()) this.#apply(name);
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#controller.run({ signal });
  }

  /** Why the hub's own objects may be out of date. */
  get error(): Error | undefined {
    return this.clusters.status.error ?? this.registries.status.error;
  }

  /** The Cluster of that name, unless it is being deleted, and the registries that pick it. */
  registered(name: string): { cluster: Cluster; registries: ResourceRegistry[] } | undefined {
    const cluster = this.clusters.get(name);
    if (!cluster || cluster.metadata?.deletionTimestamp) return undefined;
    const registries = this.registries.list().filter((registry) => ruleOf(registry).picks(cluster));
    return registries.length > 0 ? { cluster, registries } : undefined;
  }

  #apply(name: string): void {
    const registered = this.registered(name);
    if (!registered) {
      this.#watchSecret(name, undefined);
      return this.fleet.delete(name);
    }
    const { cluster, registries } = registered;
    const resources = registries.flatMap((registry) => ruleOf(registry).resources);
    let config: ClientConfig | Error;
    try {
      const secret = this.#watchSecret(name, SecretWatch.keyOf(cluster.spec?.secretRef));
      // A member that moves to another Secret keeps its cache while that is read.
      if (secret?.pending && this.fleet.status(name)) return;
      config = memberConfig(cluster, secret);
    } catch (error) {
      config = error as Error;
    }
    for (const resource of resources) this.catalog.follow(resource);
    this.fleet.set(name, { config, resources });
  }

  #watchSecret(name: string, key: string | undefined): SecretWatch | undefined {
    const held = this.#secrets.get(name);
    if (held?.key === key) return held;
    held?.release();
    this.#secrets.delete(name);
    if (key) this.#secrets.set(name, new SecretWatch(this.pool, key, () => this.#controller.trigger(name)));
    return this.#secrets.get(name);
  }
}
