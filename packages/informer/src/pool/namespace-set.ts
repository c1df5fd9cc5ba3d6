import { KubeError, type ResolvedName, type ResourceName } from "@kubeloom/client";
import { describeKind, keepTrying, reportError, stopOnAbort } from "@kubeloom/client/internal";
import type { InformerStatus } from "../feed.ts";
import type { Index } from "../indexes.ts";
import type { CheckedSelection } from "../list-watch/options.ts";
import { EVERY } from "../merge/members.ts";
import { Merge } from "../merge/merge.ts";
import { progressOf, type Progress } from "../merge/part.ts";
import { BY_NAMESPACE, lagsBehind } from "./handover.ts";
import type { Registry } from "./registry.ts";
import type { Holder, SharedInformer } from "./shared-informer.ts";

/** How soon to look again at an informer that has synced, but lags behind the one that it is to replace. */
const HANDOVER_RETRY_MS = 50;

export interface NamespaceSetOptions {
  /** All but the namespace. */
  readonly selection: CheckedSelection;
  readonly holder: Holder;
  /** Hears when the state of any namespace may have changed. */
  readonly onChange?: (() => void) | undefined;
}

interface Held {
  readonly shared: SharedInformer;
  letGo(): void;
}

/**
 * Keeps one kind's merge equal to a changing set of namespaces, with an informer of the pool for each. `EVERY` in the set
 * stands for all namespaces. When the set widens to that or narrows from it, the old informer serves until the new can.
 */
export class NamespaceSet {
  readonly merge: Merge;
  /** Whether the kind has a key function, so that a key need not tell its namespace. */
  readonly hasOwnKeys: boolean;
  /** What the server calls the kind, once it has said. */
  resolved: ResolvedName | undefined;
  /** Counts the changes in which informer serves which namespace. */
  arrangement = 0;
  readonly #registry: Registry;
  readonly #type: ResourceName;
  readonly #options: NamespaceSetOptions;
  readonly #held = new Map<string, Held>();
  readonly #indexes = new Set<Index>();
  readonly #stopping = new AbortController();
  #namespaces: ReadonlySet<string> = new Set();
  /** The status of the search for the kind. */
  #finding: InformerStatus = { state: "syncing", since: new Date() };
  #isHandingOver = false;
  #isArranging = false;
  #retry: NodeJS.Timeout | undefined;

  constructor(registry: Registry, type: ResourceName, options: NamespaceSetOptions) {
    const description = describeKind(type);
    this.#registry = registry;
    this.#type = type;
    this.#options = options;
    this.hasOwnKeys = registry.settingsFor(type).key !== undefined;
    const roster = (): Progress[] => (this.resolved ? [] : [progressOf(description, this.#finding)]);
    this.merge = new Merge({ description, unit: "namespace", roster, onError: registry.onError });
    stopOnAbort(registry.stopped, this.#stopping.signal, () => this.stop());
    void this.#find();
  }

  /** Only a namespaced kind takes an informer for each namespace, so its scope must be known first. */
  async #find(): Promise<void> {
    const { signal } = this.#stopping;
    const registry = this.#registry;
    const resolve = (): Promise<ResolvedName> => {
      const resolver = registry.settingsFor(this.#type).resolver ?? registry.client.discovery;
      return resolver.resolve(this.#type, { signal, retry: false });
    };
    const onFailure = (error: Error): void => {
      if (registry.client.closed.aborted) return this.stop();
      if (error.message === this.#finding.error?.message) return;
      this.#finding = { ...this.#finding, error };
      reportError(registry.onError, error, this.merge.description);
      this.#changed();
    };
    const resolved = await keepTrying(resolve, { signal, onFailure });
    if (signal.aborted) return;
    // The merge must never see the kind found and its informers still missing: that would look like an empty set.
    this.#arrange(resolved!);
    this.resolved = resolved;
    this.#changed();
  }

  #changed(): void {
    this.merge.refresh();
    this.#options.onChange?.();
  }

  /** Starts and stops only what differs. */
  want(namespaces: ReadonlySet<string>): void {
    this.#namespaces = namespaces;
    if (this.resolved) this.#arrange(this.resolved);
  }

  #scopes(resolved: ResolvedName | undefined): ReadonlySet<string> {
    return this.#namespaces.has(EVERY) || resolved?.namespaced === false ? new Set([EVERY]) : this.#namespaces;
  }

  /** Whether a namespace is wanted, or without one, whether all are. */
  covers(namespace: string | undefined): boolean {
    if (this.#namespaces.has(EVERY) || this.resolved?.namespaced === false) return true;
    return namespace !== undefined && this.#namespaces.has(namespace);
  }

  serving(namespace: string): SharedInformer | undefined {
    return this.merge.partServing(namespace) as SharedInformer | undefined;
  }

  /** A status listener may change the set in the middle of this. The work in hand then ends first, and is done again. */
  #arrange(resolved: ResolvedName): void {
    this.arrangement++;
    if (this.#isArranging) return;
    this.#isArranging = true;
    try {
      for (let done = -1; done !== this.arrangement && !this.#stopping.signal.aborted;) {
        done = this.arrangement;
        this.#serve(this.#scopes(resolved));
      }
    } finally {
      this.#isArranging = false;
    }
  }

  #serve(wanted: ReadonlySet<string>): void {
    this.#isHandingOver = false;
    for (const scope of wanted) {
      const own = this.#hold(scope);
      // The client has closed.
      if (own.status.state === "stopped") return this.stop();
      const next = this.#mayTakeOver(own, scope) ? own : this.serving(scope)!;
      this.merge.set(scope, next, next.selection.namespace ? undefined : BY_NAMESPACE);
    }
    for (const member of this.merge.members) {
      if (wanted.has(member)) continue;
      const wide = wanted.has(EVERY) ? this.#held.get(EVERY)?.shared : undefined;
      if (!wide || this.#mayTakeOver(wide, member)) this.merge.set(member, undefined);
    }
    const inUse = new Set(this.merge.members.map((member) => this.serving(member)));
    for (const [scope, held] of this.#held) {
      if (wanted.has(scope) || inUse.has(held.shared)) continue;
      this.#held.delete(scope);
      held.letGo();
    }
  }

  #mayTakeOver(next: SharedInformer, namespace: string): boolean {
    const serving = this.serving(namespace);
    if (!serving?.readable || serving === next) return true;
    const isLive = next.status.state === "live";
    if (isLive && !(serving.status.state === "live" && lagsBehind(next, serving, namespace))) return true;
    this.#isHandingOver = true;
    if (isLive) this.#retry ??= setTimeout(() => this.#tryHandover(), HANDOVER_RETRY_MS).unref();
    return false;
  }

  #tryHandover(): void {
    clearTimeout(this.#retry);
    this.#retry = undefined;
    if (this.#isHandingOver && this.resolved) this.#arrange(this.resolved);
    this.#options.onChange?.();
  }

  #hold(scope: string): SharedInformer {
    const known = this.#held.get(scope);
    if (known) return known.shared;
    const shared = this.#registry.acquire(this.#type, { ...this.#options.selection, namespace: scope || undefined });
    const release = shared.hold(this.#options.holder);
    const unlisten = shared.onStatus(({ state }) => (state === "stopped" ? this.stop() : this.#tryHandover()));
    for (const index of this.#indexes) shared.holdIndex(index);
    const letGo = (): void => {
      unlisten();
      for (const index of this.#indexes) shared.letGoOfIndex(index);
      release();
    };
    this.#held.set(scope, { shared, letGo });
    return shared;
  }

  holdIndex(index: Index): void {
    this.#indexes.add(index);
    for (const { shared } of this.#held.values()) shared.holdIndex(index);
  }

  letGoOfIndex(index: Index): void {
    this.#indexes.delete(index);
    for (const { shared } of this.#held.values()) shared.letGoOfIndex(index);
  }

  /** The state of each wanted namespace, or of the one entry for all. */
  get states(): { namespace: string | undefined; status: InformerStatus; cached: boolean; size: number }[] {
    return [...this.#scopes(this.resolved)].map((scope) => {
      const shared = this.serving(scope);
      const namespace = scope || undefined;
      if (!shared?.readable) return { namespace, status: shared?.status ?? this.#finding, cached: false, size: 0 };
      const size = shared.selection.namespace === namespace ? shared.size : shared.list({ namespace }).length;
      return { namespace, status: shared.status, cached: true, size };
    });
  }

  /** Waits until the server has named the kind. Rejects with the failure if it has not. */
  async found(signal: AbortSignal | undefined): Promise<void> {
    await this.merge.until(
      () => {
        if (!this.resolved && this.#finding.error) throw this.#finding.error;
        return this.resolved !== undefined;
      },
      { signal },
    );
  }

  stop(): void {
    this.#stopping.abort(new KubeError("CLOSED", `${this.merge.description} is no longer watched.`));
    clearTimeout(this.#retry);
    this.merge.stop();
    const held = [...this.#held.values()];
    this.#held.clear();
    for (const each of held) each.letGo();
  }
}
