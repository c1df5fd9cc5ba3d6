import { hash } from "node:crypto";
import { hasCode } from "@kubeloom/client";
import { messageOf, withAnySignal } from "@kubeloom/client/internal";
import { Controller, type ConditionUpdate } from "@kubeloom/controller";
import type { ResourceStatus } from "@kubeloom/multicluster";
import type { Hub } from "../hub/hub.ts";
import { isReady } from "../hub/member-config.ts";
import { brings, ruleOf, specChanged } from "../hub/rule.ts";
import { SecretWatch } from "../hub/secrets.ts";
import type { OpenSearchConfig, ResourceRegistry } from "../hub/types.ts";
import { SECRET, secretValue } from "../redact.ts";
import { BackendRecord } from "./backend-record.ts";
import { Connection } from "./connection.ts";
import { Sink, type Scope } from "./sink.ts";

/** The one key that the controller reconciles. */
const ALL = "backends";
const LONGEST_RETRY_MS = 10_000;

interface Backend {
  config: OpenSearchConfig;
  readonly sink: Sink;
  readonly stopping: AbortController;
  /** Whether no registry asks for it any more, so that it goes once it is empty. */
  retired: boolean;
}

function isPlainHttpUrl(url: URL | null): url is URL {
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

/** Registries with the same addresses share a backend. Undefined for one that asks for none, or for a malformed one. */
function backendOf({ spec }: ResourceRegistry): { id: string; config: OpenSearchConfig } | undefined {
  const { addresses: given, secretRef } = spec?.backendStore?.openSearch ?? {};
  const urls = Array.isArray(given) ? given.map((address) => URL.parse(String(address))) : [];
  if (urls.length === 0 || !urls.every(isPlainHttpUrl)) return undefined;
  const addresses = [...new Set(urls.map((url) => url.href))].sort();
  return { id: hash("sha256", addresses.join(" ")).slice(0, 16), config: { addresses, secretRef } };
}

function stateOf(watch: ResourceStatus | undefined): Scope["state"] {
  if (watch?.cached) return "cached";
  return hasCode(watch?.error, "UNKNOWN_KIND") ? "absent" : "unknown";
}

/** Runs one sink for each OpenSearch that the registries name, and empties those that they no longer do. */
export class Backends {
  onProgress: (() => void) | undefined;
  readonly #hub: Hub;
  readonly #signal: AbortSignal;
  readonly #record: BackendRecord;
  readonly #controller: Controller;
  readonly #backends = new Map<string, Backend>();
  readonly #running = new Set<Promise<void>>();
  #recordProblem: string | undefined;

  constructor(hub: Hub, namespace: string, signal: AbortSignal) {
    this.#hub = hub;
    this.#signal = signal;
    this.#record = new BackendRecord(hub.pool.client, namespace, signal);
    this.#controller = new Controller({ name: "backends", logger: hub.logger, reconcile: () => this.#reconcile() });
    this.#controller.watch(hub.registries, () => ALL, { filter: specChanged });
    this.#controller.trigger(ALL);
  }

  async run(): Promise<void> {
    const unlisten = this.#hub.fleet.onStatus((cluster) => this.#updateScopes(cluster));
    await this.#controller.run({ signal: this.#signal }).finally(unlisten);
    await Promise.all(this.#running);
  }

  /** Undefined if the registry asks for no backend. */
  conditionOf(registry: ResourceRegistry): ConditionUpdate | undefined {
    const type = "BackendSynced";
    if (!registry.spec?.backendStore?.openSearch) return undefined;
    const id = backendOf(registry)?.id;
    if (!id) {
      const message = "spec.backendStore.openSearch.addresses must be http or https URLs with no credentials in them.";
      return { type, status: false, reason: "InvalidSpec", message };
    }
    const sink = this.#backends.get(id)?.sink;
    const problem = sink ? sink.problem : this.#recordProblem;
    if (problem) return { type, status: false, reason: "Failed", message: problem.slice(0, 2000) };
    return { type, status: sink?.current === true, reason: sink?.current ? "Synced" : "Syncing" };
  }

  /** The backends that registries ask for. Of those that share one, the first by name that has a Secret gives it. */
  #wanted(): Map<string, OpenSearchConfig> {
    const wanted = new Map<string, OpenSearchConfig>();
    const byName = this.#hub.registries.list().sort((a, b) => (a.metadata!.name! < b.metadata!.name! ? -1 : 1));
    for (const registry of byName) {
      const backend = backendOf(registry);
      if (!backend) continue;
      const hasSecret = SecretWatch.keyOf(wanted.get(backend.id)?.secretRef) !== undefined;
      if (!hasSecret) wanted.set(backend.id, backend.config);
    }
    return wanted;
  }

  /** Stops and forgets each backend that nobody wants, once its documents have been removed. */
  async #dropEmptied(wanted: ReadonlyMap<string, OpenSearchConfig>): Promise<void> {
    for (const [id, { retired, sink, stopping }] of this.#backends) {
      const isEmptied = retired && sink.current && !sink.problem;
      if (!isEmptied || wanted.has(id)) continue;
      await this.#record.forget(id);
      this.#backends.delete(id);
      stopping.abort();
      // It may have been the same server as another, under a different address.
      for (const other of this.#backends.values()) other.sink.compare();
    }
  }

  async #reconcile(): Promise<{ requeueAfterMs: number } | undefined> {
    const wanted = this.#wanted();
    try {
      await this.#dropEmptied(wanted);
      const { fleetId, backends } = await this.#record.add(wanted);
      for (const [id, config] of backends) if (!this.#backends.has(id)) this.#start(id, config, `${fleetId}/${id}`);
      for (const [id, backend] of this.#backends) {
        backend.config = wanted.get(id) ?? backend.config;
        if (!backend.retired && !wanted.has(id)) backend.sink.compare();
        backend.retired = !wanted.has(id);
      }
      for (const cluster of this.#hub.fleet.clusters) this.#updateScopes(cluster);
      this.#recordProblem = undefined;
      return undefined;
    } catch (error) {
      // A hub that uses no backend need not grant access to the ConfigMap.
      if (hasCode(error, "FORBIDDEN") && wanted.size === 0 && this.#backends.size === 0) return undefined;
      this.#signal.throwIfAborted();
      this.#recordProblem = messageOf(error);
      this.#hub.logger.error({}, this.#recordProblem);
      return { requeueAfterMs: LONGEST_RETRY_MS };
    } finally {
      this.onProgress?.();
    }
  }

  #start(id: string, config: OpenSearchConfig, owner: string): void {
    const sink = new Sink({
      catalog: this.#hub.catalog,
      owner,
      connect: (signal) => this.#connect(backend, signal),
      onProgress: () => {
        if (sink.problem) this.#hub.logger.error({ opensearch: backend.config.addresses }, sink.problem);
        else if (backend.retired && sink.current) this.#controller.trigger(ALL);
        this.onProgress?.();
      },
    });
    const backend: Backend = { config, sink, stopping: new AbortController(), retired: false };
    this.#backends.set(id, backend);
    const running = withAnySignal([this.#signal, backend.stopping.signal], (signal) => sink.run(signal)).finally(() =>
      this.#running.delete(running),
    );
    this.#running.add(running);
  }

  /** A refused password ends a connection, so the Secret is read for each new one. As in Karmada, it may be absent. */
  async #connect({ config }: Backend, signal: AbortSignal): Promise<Connection> {
    const key = SecretWatch.keyOf(config.secretRef);
    const secret = key ? await this.#hub.pool.client.resource(SECRET).find(key, { signal }) : undefined;
    const username = secretValue(secret, "username");
    const password = secretValue(secret, "password") ?? "";
    return Connection.open([...(config.addresses ?? [])], username ? { username, password } : undefined, signal);
  }

  /** Tells each sink which of a cluster's resources belong in it. */
  #updateScopes(name: string): void {
    if (this.#backends.size === 0) return;
    const registered = this.#hub.registered(name);
    const registries = registered && isReady(registered.cluster) ? registered.registries : [];
    const watches = this.#hub.fleet.status(name)?.resources ?? [];
    const byBackend = Map.groupBy(registries, (registry) => backendOf(registry)?.id);
    for (const [id, { sink }] of this.#backends) {
      const resources = (byBackend.get(id) ?? []).flatMap((registry) => ruleOf(registry).resources);
      const scopes = resources.map((each): Scope => ({
        ...each,
        state: stateOf(watches.find((watch) => brings(watch, each))),
      }));
      sink.setScopes(name, scopes);
    }
  }
}
