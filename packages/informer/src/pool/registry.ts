import { KubeError } from "@kubeloom/client";
import type { Client, ErrorHandler, KubeObject, ResourceName, ResourceWrite, Write } from "@kubeloom/client";
import { checkResourceName, describeKind, groupOf, PARTIAL } from "@kubeloom/client/internal";
import type { CheckedSelection } from "../list-watch/options.ts";
import { Shape } from "../list-watch/shape.ts";
import { addTo } from "../multimap.ts";
import type { KindSettings, OwnSettings } from "./settings.ts";
import { SharedInformer } from "./shared-informer.ts";

export interface RegistryOptions extends KindSettings {
  /** Reads wait for this client's writes, under any path. By default they wait for the pool's client's, at its URL. */
  readonly writesFrom?: Client | undefined;
  /** Hears of every failure. The default writes each new one to stderr. */
  readonly onError?: ErrorHandler | undefined;
}

function idOf({ apiVersion }: ResourceName, selection: Partial<CheckedSelection>): string {
  const { namespace = "", labelSelector = "", fieldSelector = "", metadataOnly = false } = selection;
  // Only the last can hold a line break.
  return `${apiVersion}\n${namespace}\n${metadataOnly}\n${labelSelector}\n${fieldSelector}`;
}

/** The informers of one pool: one for each resource, selection and form. It tells each of the writes that concern it. */
export class Registry {
  readonly onError: ErrorHandler | undefined;
  #client: Client;
  readonly #options: RegistryOptions;
  readonly #settings: { readonly type: ResourceName; readonly settings: OwnSettings }[] = [];
  /** By API version and selection. Each holds the few resources that have those in common. */
  readonly #byId = new Map<string, Set<SharedInformer>>();
  /** Where a write looks for the informers that it concerns: by API group, and by that and namespace. */
  readonly #byGroup = new Map<string, Set<SharedInformer>>();
  readonly #byScope = new Map<string, Set<SharedInformer>>();
  readonly #withWrites = new Set<SharedInformer>();
  readonly #stopping = new AbortController();
  #unlistenWrites: () => void;

  constructor(client: Client, options: RegistryOptions) {
    this.#client = client;
    this.#options = options;
    this.onError = options.onError;
    this.#unlistenWrites = this.#listenForWrites();
  }

  get client(): Client {
    return this.#client;
  }

  /** Aborts at the stop, with the reason CLOSED. */
  get stopped(): AbortSignal {
    return this.#stopping.signal;
  }

  all(): SharedInformer[] {
    return [...this.#byId.values()].flatMap((group) => [...group]);
  }

  /** Whether two names mean one resource. Undefined if only discovery, which has not been asked, could tell. */
  #same(a: ResourceName, b: ResourceName): boolean | undefined {
    if (a.apiVersion !== b.apiVersion && groupOf(a.apiVersion) !== groupOf(b.apiVersion)) return false;
    if (a.resource && b.resource) return a.resource === b.resource;
    const first = this.#kindOf(a);
    const second = this.#kindOf(b);
    return first && second ? first === second : undefined;
  }

  #kindOf(name: ResourceName): string | undefined {
    return name.kind ?? this.#client.discovery.known(name)?.kind;
  }

  configure(type: ResourceName, settings: OwnSettings): void {
    this.stopped.throwIfAborted();
    checkResourceName(type);
    if ([...this.all(), ...this.#settings].some((other) => this.#same(other.type, type))) {
      throw new Error(
        `${describeKind(type)} is configured or in use already. Call configure() once, before its first lease.`,
      );
    }
    this.#settings.push({ type, settings });
  }

  settingsFor(type: ResourceName): OwnSettings {
    const own = this.#settings.find((each) => this.#same(each.type, type));
    const unsure = own ? undefined : this.#settings.find((each) => this.#same(each.type, type) === undefined);
    if (unsure) {
      throw new Error(
        `Cannot tell whether the settings of ${describeKind(unsure.type)} apply to ${describeKind(type)}. Give both a kind.`,
      );
    }
    return { ...this.#options, ...own?.settings } as OwnSettings;
  }

  /** An empty object of a kind, which tells what the kind's `select` keeps. */
  sampleOf(type: ResourceName): KubeObject {
    return { kind: type.kind, [PARTIAL]: new Shape(this.settingsFor(type)).marker } as KubeObject;
  }

  /** The informer that runs for exactly this selection. */
  find(type: ResourceName, selection: Partial<CheckedSelection>): SharedInformer | undefined {
    for (const shared of this.#byId.get(idOf(type, selection)) ?? []) if (this.#same(shared.type, type)) return shared;
    return undefined;
  }

  /** Finds the informer, or starts it. The caller must hold it. */
  acquire(type: ResourceName, selection: CheckedSelection): SharedInformer {
    this.stopped.throwIfAborted();
    checkResourceName(type);
    const isClusterScoped = (type.namespaced ?? this.#client.discovery.known(type)?.namespaced) === false;
    const effective = isClusterScoped ? { ...selection, namespace: undefined } : selection;
    const running = this.find(type, selection) ?? this.find(type, effective);
    if (running) return running;

    const shared = new SharedInformer(this.#client, type, selection, this.settingsFor(type), this.onError);
    // The client has closed.
    if (shared.status.state === "stopped") return shared;
    const group = groupOf(type.apiVersion);
    const removals = [
      addTo(this.#byId, idOf(type, effective), shared),
      addTo(this.#byGroup, group, shared),
      addTo(this.#byScope, `${group}/${selection.namespace ?? ""}`, shared),
      () => this.#withWrites.delete(shared),
    ];
    shared.onStatus(({ state }) => {
      if (state === "stopped") for (const remove of removals) remove();
    });
    return shared;
  }

  #listenForWrites(): () => void {
    const { writesFrom } = this.#options;
    // Another path may lead to another cluster, whose versions this pool would never reach.
    return (writesFrom ?? this.#client).onWrite((write, writer) => {
      if (writesFrom || writer.url === this.#client.url) this.#noteWrite(write, writer);
    });
  }

  #noteWrite(write: ResourceWrite, writer: Client): void {
    const group = groupOf(write.type.apiVersion);
    const scopes = write.type.namespaced
      ? [this.#byScope.get(`${group}/`), this.#byScope.get(`${group}/${write.object.metadata?.namespace}`)]
      : [this.#byGroup.get(group)];
    for (const shared of scopes.flatMap((informers) => [...(informers ?? [])])) {
      if (!this.#same(shared.type, write.type)) continue;
      shared.writes.note(write, writer);
      this.#withWrites.add(shared);
    }
  }

  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined {
    const waits: Promise<unknown>[] = [];
    for (const shared of this.#withWrites) {
      const shown = shared.writesShown(writes);
      if (shown) waits.push(shown);
      else if (!shared.writes.shown()) this.#withWrites.delete(shared);
    }
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  setClient(client: Client): void {
    this.#client = client;
    this.#unlistenWrites();
    this.#unlistenWrites = this.#listenForWrites();
    for (const shared of this.all()) shared.moveTo(client);
  }

  async stop(): Promise<void> {
    const running = this.all();
    this.#stopping.abort(new KubeError("CLOSED", "The informer pool has stopped."));
    this.#unlistenWrites();
    await Promise.all(running.map(({ informer }) => informer.stop()));
  }
}
