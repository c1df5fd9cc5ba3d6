import { KubeError, type KubeObject, type Write } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import { splitKey, type Query } from "@kubeloom/indexer";
import { checkQuery } from "@kubeloom/indexer/internal";
import { atMost } from "../at-most.ts";
import type { InformerEvent, InformerStatus, ReadyOptions, Subscriber, Subscription } from "../feed.ts";
import type { Index } from "../indexes.ts";
import type { Leasable, LeasableInterest, ReadScope } from "./leasable.ts";
import type { NamespaceSet } from "./namespace-set.ts";
import type { SharedInformer } from "./shared-informer.ts";

/** How long a subscription's `ready()` waits for slow namespaces, once another could be used. */
const SYNC_WAIT_MS = 3000;

/** The reads of a set of namespaces. Each needs only the namespaces that it is about, and needs all of those. */
export class NamespaceCache implements Leasable {
  readonly set: NamespaceSet;

  constructor(set: NamespaceSet) {
    this.set = set;
  }

  get description(): string {
    return this.set.merge.description;
  }

  get status(): InformerStatus {
    return this.set.merge.status;
  }

  get synced(): boolean {
    return this.set.merge.hasSettled && this.set.merge.readable && this.status.state !== "stopped";
  }

  /** A namespace that is failing is not waited for, unless all are. */
  async #settled({ signal, failFast }: ReadyOptions): Promise<void> {
    const { merge } = this.set;
    const isSettled = (): boolean => {
      if (merge.starting) return false;
      if (failFast && merge.status.error) throw merge.status.error;
      return merge.readable;
    };
    await merge.until(isSettled, { signal });
  }

  /** A subscriber can start without a slow namespace: its events come when it syncs, and reads of it wait. */
  async #usable(options: ReadyOptions): Promise<void> {
    const { merge } = this.set;
    await atMost(SYNC_WAIT_MS, options.signal, (signal) => this.#settled({ ...options, signal }));
    if (options.failFast) return this.#settled(options);
    await merge.until(() => merge.readable, options);
  }

  async ready(options: ReadyOptions): Promise<void> {
    await this.#settled(options);
    await this.set.merge.delivering;
  }

  #namespaceOf({ key, namespace }: ReadScope): string | undefined {
    return (key === undefined || this.set.hasOwnKeys ? namespace : splitKey(key).namespace) || undefined;
  }

  /** The informers that a read needs. Throws for a namespace that is not in the set. */
  #needed(namespace: string | undefined): SharedInformer[] {
    const { set } = this;
    if (this.status.state === "stopped") throw new KubeError("CLOSED", `The cache of ${this.description} has stopped.`);
    if (namespace === undefined) return [...new Set(set.merge.members.map((member) => set.serving(member)!))];
    const shared = set.serving(namespace);
    if (shared) return [shared];
    throw new KubeError("NOT_MEMBER", `Namespace "${namespace}" is not among the pool's namespaces, or has left them.`);
  }

  async current(scope: ReadScope, signal: AbortSignal | undefined): Promise<void> {
    const { set } = this;
    if (!set.resolved) await set.found(signal);
    // The set may change during the wait, and the informer that was waited for may go.
    for (;;) {
      const { arrangement } = set;
      try {
        await Promise.all(this.#needed(this.#namespaceOf(scope)).map((shared) => shared.current(scope, signal)));
        if (arrangement === set.arrangement) return;
      } catch (error) {
        if (arrangement === set.arrangement) throw error;
      }
    }
  }

  checkNothingMissing(scope: ReadScope): void {
    for (const shared of this.#needed(this.#namespaceOf(scope))) shared.checkNothingMissing(scope);
  }

  /** The same informers, if a read of them would be whole. */
  #readable(namespace: string | undefined): SharedInformer[] {
    const needed = this.set.resolved ? this.#needed(namespace) : undefined;
    if (needed?.every(({ readable }) => readable)) return needed;
    const cause = this.set.merge.failure(namespace)?.error;
    throw new KubeError("NOT_SYNCED", `The cache of ${this.description} has not synced: ${messageOf(cause)}`, {
      cause,
    });
  }

  get size(): number {
    return this.#readable(undefined).reduce((sum, { size }) => sum + size, 0);
  }

  get(key: string): KubeObject | undefined {
    for (const shared of this.#readable(this.#namespaceOf({ key }))) {
      const object = shared.get(key);
      if (object) return object;
    }
    return undefined;
  }

  list(query: Query): KubeObject[] {
    checkQuery(query);
    this.#readable(this.#namespaceOf(query));
    return this.set.merge.list(query);
  }

  byIndex(index: Index, value: string, namespace?: string): KubeObject[] {
    const [shared] = this.#readable(namespace || undefined);
    return namespace ? shared!.byIndex(index, value) : this.set.merge.byIndex(index, value);
  }

  indexValues(index: Index): string[] {
    return [...new Set(this.#readable(undefined).flatMap((shared) => shared.indexValues(index)))];
  }

  /** This one leaves out a namespace that has not synced. It finds keys to reconcile, and those come with their sync. */
  keysByIndex(index: Index, value: string): string[] {
    if (!this.set.merge.readable || this.status.state === "stopped") this.#readable(undefined);
    const keys: string[] = [];
    this.set.merge.forEach({ index, value }, (key) => keys.push(key));
    return keys;
  }

  holdIndex(index: Index): void {
    this.set.holdIndex(index);
  }

  letGoOfIndex(index: Index): void {
    this.set.letGoOfIndex(index);
  }

  subscribe(subscriber: Subscriber<InformerEvent<KubeObject>>, interest: LeasableInterest): Subscription {
    return this.set.merge.subscribe(subscriber, { ...interest, gate: (options) => this.#usable(options) });
  }

  onStatus(listener: (status: InformerStatus) => void): () => void {
    return this.set.merge.onStatus(listener);
  }

  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined {
    return this.set.merge.writesShown(writes);
  }

  excludes(key: string): boolean {
    const namespace = this.#namespaceOf({ key });
    return namespace !== undefined && this.set.resolved !== undefined && !this.set.covers(namespace);
  }
}
