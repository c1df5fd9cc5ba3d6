import type { Client, ErrorHandler, KubeObject, ResolvedName, ResourceName, Write } from "@kubeloom/client";
import { splitKey, type IndexFunction, type Query } from "@kubeloom/indexer";
import { checkNamespacedKey } from "@kubeloom/indexer/internal";
import type { Visitor } from "../audience.ts";
import type { SubscribeOptions } from "../cache.ts";
import type { InformerEvent, InformerStatus, ReadyOptions, Subscriber, Subscription } from "../feed.ts";
import type { Index } from "../indexes.ts";
import { Informer } from "../informer.ts";
import { listWatch } from "../list-watch/list-watch.ts";
import type { CheckedSelection } from "../list-watch/options.ts";
import { failureOf, type Failure, type Part, type Where } from "../merge/part.ts";
import type { Tap } from "../router.ts";
import type { Source } from "../source.ts";
import type { Leasable, LeasableInterest, ReadScope } from "./leasable.ts";
import { PendingWrites } from "./pending-writes.ts";
import type { OwnSettings } from "./settings.ts";

/** Who keeps an informer running: a lease, or the pool for its own reads. */
export type Holder = "lease" | "reads";

/** One informer of a pool, with the counts of what uses it. */
export class SharedInformer implements Leasable, Part {
  readonly type: ResourceName;
  readonly selection: CheckedSelection;
  readonly informer: Informer<KubeObject, string>;
  readonly writes: PendingWrites;
  readonly #settings: OwnSettings;
  readonly #holds: Record<Holder, number> = { lease: 0, reads: 0 };
  /** Those who pass the same function share an index, whatever they call it. */
  readonly #indexes = new Map<IndexFunction<KubeObject>, { readonly name: string; users: number }>();
  #client: Client;
  #indexesMade = 0;
  #isClusterScoped = false;

  constructor(
    client: Client,
    type: ResourceName,
    selection: CheckedSelection,
    settings: OwnSettings,
    onError: ErrorHandler | undefined,
  ) {
    const { key, transform } = settings;
    this.type = type;
    this.selection = selection;
    this.#settings = settings;
    this.#client = client;
    this.informer = new Informer<KubeObject, string>(this.#sourceOn(client), { key, transform, onError });
    this.writes = new PendingWrites(this.informer, selection, settings, () => this.moveTo(this.#client));
  }

  #sourceOn(client: Client): Source<KubeObject> {
    const resolver = this.#settings.resolver ?? client.discovery;
    const resolve: typeof resolver.resolve = async (name, options): Promise<ResolvedName> => {
      const resolved = await resolver.resolve(name, options);
      this.#isClusterScoped = !resolved.namespaced;
      return resolved;
    };
    return listWatch(client, this.type, { ...this.#settings, ...this.selection, resolver: { resolve } });
  }

  /** Takes a new snapshot, through this client. */
  moveTo(client: Client): void {
    this.#client = client;
    this.informer.setSource(this.#sourceOn(client));
  }

  /** Keeps it running. Returns the way to let go, once; it stops when the last holder does. */
  hold(holder: Holder): () => void {
    this.#holds[holder]++;
    return () => {
      this.#holds[holder]--;
      if (this.#holds.lease + this.#holds.reads === 0) void this.informer.stop();
    };
  }

  isHeldBy(holder: Holder): boolean {
    return this.#holds[holder] > 0;
  }

  get description(): string {
    return this.informer.description;
  }

  get status(): InformerStatus {
    return this.informer.status;
  }

  get synced(): boolean {
    return this.informer.synced;
  }

  get readable(): boolean {
    return this.informer.readable;
  }

  get starting(): boolean {
    return this.status.state === "syncing" && !this.status.error;
  }

  failure(namespace: string | undefined): Failure | undefined {
    const error = this.#whyMissing({ namespace });
    return error ? { error, stale: false } : failureOf(this);
  }

  /** Only the default keys tell their namespace. */
  #whyMissing({ key, namespace }: ReadScope): Error | undefined {
    const isWhole = !namespace || this.#isClusterScoped || this.#settings.key !== undefined;
    return this.informer.whyMissing((missing) =>
      key === undefined ? isWhole || missing.startsWith(`${namespace}/`) : missing === this.#storedKey(key),
    );
  }

  checkNothingMissing(scope: ReadScope): void {
    const error = this.#whyMissing(scope);
    if (error) throw error;
  }

  ready(options: ReadyOptions): Promise<void> {
    return this.informer.ready(options);
  }

  async current({ key }: ReadScope, signal: AbortSignal | undefined): Promise<void> {
    if (!this.synced) await this.informer.ready({ signal, failFast: true });
    if (key !== undefined && !this.#isClusterScoped && !this.#settings.key) checkNamespacedKey(key);
    if (this.writes.shown()) await this.writes.shownOrFailed(key && this.#storedKey(key), signal);
  }

  /** A failing cache is waited for only where it could be read directly, as other reads of it reject. */
  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined {
    const canBeReadDirectly = this.isHeldBy("lease") && this.synced;
    return this.status.error && !canBeReadDirectly ? undefined : this.writes.shown(writes);
  }

  excludes(): boolean {
    return false;
  }

  /** A cluster-scoped kind ignores the namespace in a key, as it does in a query. */
  #storedKey(key: string): string {
    return this.#isClusterScoped && !this.#settings.key ? splitKey(key).name : key;
  }

  get size(): number {
    return this.informer.size;
  }

  get(key: string): KubeObject | undefined {
    return this.informer.get(this.#storedKey(key));
  }

  list(query: Query): KubeObject[] {
    return this.informer.list(this.#isClusterScoped && query.namespace ? { ...query, namespace: undefined } : query);
  }

  byIndex(index: Index, value: string): KubeObject[] {
    return this.informer.byIndex(this.#nameOf(index), value);
  }

  keysByIndex(index: Index, value: string): string[] {
    return this.informer.keysByIndex(this.#nameOf(index), value);
  }

  indexValues(index: Index): string[] {
    return this.informer.indexValues(this.#nameOf(index));
  }

  forEach(where: Where, visit: Visitor<KubeObject>): void {
    this.informer.forEach(this.#named(where), visit);
  }

  subscribe(subscriber: Subscriber<InformerEvent<KubeObject>>, interest: LeasableInterest): Subscription {
    return this.informer.subscribe(subscriber, this.#named(interest));
  }

  #named(interest: LeasableInterest): SubscribeOptions<string> {
    return { ...interest, index: interest.index && this.#nameOf(interest.index) } as SubscribeOptions<string>;
  }

  tap(tap: Tap<KubeObject>): () => void {
    return this.informer.tap(tap);
  }

  onStatus(listener: (status: InformerStatus) => void): () => void {
    return this.informer.onStatus(listener);
  }

  /** The index's name on the informer. One that nobody holds is built now, and stays. */
  #nameOf(index: Index): string {
    if (!this.#indexes.has(index.valuesOf)) this.holdIndex(index);
    return this.#indexes.get(index.valuesOf)!.name;
  }

  holdIndex({ name, valuesOf }: Index): void {
    const held = this.#indexes.get(valuesOf) ?? { name: `${name}#${++this.#indexesMade}`, users: 0 };
    this.#indexes.set(valuesOf, held);
    this.informer.addIndex(held.name, valuesOf);
    held.users++;
  }

  letGoOfIndex({ valuesOf }: Index): void {
    const held = this.#indexes.get(valuesOf)!;
    held.users--;
    if (held.users > 0) return;
    this.#indexes.delete(valuesOf);
    this.informer.removeIndex(held.name);
  }
}
