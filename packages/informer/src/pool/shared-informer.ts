import type { KubeObject, ResourceName, Write } from "@kubeloom/client";
import type { IndexFunction } from "@kubeloom/indexer";
import type { Informer } from "../informer.ts";
import type { CheckedSelection } from "../list-watch/options.ts";
import { PendingWrites } from "./pending-writes.ts";

/** One informer of a pool, with the counts of what uses it. */
export class SharedInformer {
  readonly type: ResourceName;
  readonly selection: CheckedSelection;
  readonly informer: Informer<KubeObject, string>;
  readonly writes: PendingWrites;
  leases = 0;
  /** Whether the pool's own reads keep it running. */
  pinned = false;
  /** Leases that pass the same function share an index, whatever they call it. */
  readonly #indexes = new Map<IndexFunction<never>, { readonly name: string; users: number }>();
  #named = 0;

  constructor(
    type: ResourceName,
    selection: CheckedSelection,
    informer: Informer<KubeObject, string>,
    hasOwnKeys: boolean,
  ) {
    this.type = type;
    this.selection = selection;
    this.informer = informer;
    this.writes = new PendingWrites(informer, selection, hasOwnKeys);
  }

  /** Waits until a read, of one key or of all, is sound. */
  async current(key: string | undefined, signal: AbortSignal | undefined): Promise<void> {
    if (!this.informer.synced) await this.informer.ready({ signal, failFast: true });
    await this.writes.shownOrFailed(key, signal);
  }

  /** A failing cache is waited for only where it could be read directly, as other reads of it reject. */
  writesShown(writes: readonly Write[] | undefined): Promise<unknown> | undefined {
    const { status, synced } = this.informer;
    return status.error && (this.leases === 0 || !synced) ? undefined : this.writes.shown(writes);
  }

  /** Returns the index's name on the informer. */
  acquireIndex(label: string, valuesOf: IndexFunction<never>): string {
    let index = this.#indexes.get(valuesOf);
    if (!index) {
      index = { name: `${label}#${++this.#named}`, users: 0 };
      this.informer.addIndex(index.name, valuesOf as IndexFunction<KubeObject>);
      this.#indexes.set(valuesOf, index);
    }
    index.users++;
    return index.name;
  }

  releaseIndex(valuesOf: IndexFunction<never>): void {
    const index = this.#indexes.get(valuesOf)!;
    if (--index.users > 0) return;
    this.#indexes.delete(valuesOf);
    this.informer.removeIndex(index.name);
  }
}
