import type { Editable, KubeObject, ObjectMeta } from "@kubeloom/client";
import { isSelected } from "@kubeloom/client/internal";
import { Indexer, joinKey, objectKey } from "@kubeloom/indexer";
import { deleteEvent, isSameObject } from "./backlog.ts";
import { share, shareFrozen } from "./json/share.ts";
import type { Router } from "./router.ts";
import { differOnlyInVersion } from "./select/selected.ts";
import type { Similar } from "./source.ts";
import { transformed } from "./transformed.ts";

const MAX_REMEMBERED_WORKLOADS = 4096;

export interface StoreOptions<In, T> {
  /** The default gives `namespace/name`, or the name alone. It sees objects before the transform does. */
  readonly key?: ((object: In) => string) | undefined;
  /** Gets a mutable copy of each object, and returns what to cache. It must be pure and quick. */
  readonly transform?: ((object: Editable<In>) => T) | undefined;
}

interface Snapshot<T> {
  readonly keys: Set<string>;
  /** What differs from the store, held back until the snapshot is whole. */
  readonly changed: Map<string, T>;
}

/** Applies a source's changes to an indexer, and turns them into the fewest events that say the same. */
export class Store<In extends KubeObject, T extends KubeObject> implements Similar {
  readonly indexer = new Indexer<T, string>();
  /** Whether a snapshot has ever been completed. Until then nobody reads the indexer, so a snapshot goes straight in. */
  readable = false;
  /** Objects that the key function or the transform threw on. The store is out of date for these. */
  readonly rejected = new Map<string, Error>();

  readonly #options: StoreOptions<In, T>;
  readonly #router: Router<T>;
  /** The key of the latest object of each `generateName`. */
  readonly #workloads = new Map<string, string>();
  #snapshot: Snapshot<T> | undefined;
  /** Whether the source has a `select`. A change outside that shows only as a new version, and is no event. */
  #isSelecting = false;

  constructor(options: StoreOptions<In, T>, router: Router<T>) {
    this.#options = options;
    this.#router = router;
  }

  get inSnapshot(): boolean {
    return this.#snapshot !== undefined;
  }

  get hasSimilar(): boolean {
    return this.readable && !this.#options.transform && !this.#options.key;
  }

  similar(metadata: ObjectMeta): T | undefined {
    return this.indexer.get(joinKey(metadata as { name: string })) ?? this.#sibling(metadata);
  }

  #sibling(metadata: ObjectMeta | undefined): T | undefined {
    const key = this.#workloads.get(metadata?.generateName ?? "");
    return key === undefined ? undefined : this.indexer.get(key);
  }

  begin(): void {
    this.#snapshot = { keys: new Set(), changed: new Map() };
  }

  abandon(): void {
    this.#snapshot = undefined;
  }

  #keyOf(object: In): string | undefined {
    try {
      return (this.#options.key ?? objectKey)(object);
    } catch (cause) {
      this.#reject(joinKey({ name: "", ...object.metadata }), "key function", cause);
      return undefined;
    }
  }

  #reject(key: string, step: string, cause: unknown): void {
    this.#snapshot?.keys.add(key);
    this.rejected.set(
      key,
      new Error(`The ${step} threw on "${key}", so that object is missing or out of date.`, { cause }),
    );
  }

  /** The object as it is to be cached. It is `previous` itself if the two are equal. */
  #prepare(object: In, frozen: boolean, previous: T | undefined): T {
    const { transform } = this.#options;
    if (frozen && !transform) return shareFrozen(object as KubeObject as T, previous);
    const result = transform ? transformed(object, transform) : (object as KubeObject as T);
    return share(result, previous ?? this.#sibling(object.metadata));
  }

  put(incoming: In, frozen: boolean): void {
    const key = this.#keyOf(incoming);
    if (key === undefined) return;
    const previous = this.indexer.get(key);
    let object;
    try {
      object = this.#prepare(incoming, frozen, previous);
    } catch (cause) {
      return this.#reject(key, "transform", cause);
    }
    this.#isSelecting = isSelected(incoming);
    if (this.rejected.size > 0) this.rejected.delete(key);
    const workload = previous ? undefined : (incoming.metadata?.generateName ?? "");
    if (workload !== undefined) {
      if (this.#workloads.size >= MAX_REMEMBERED_WORKLOADS) this.#workloads.clear();
      this.#workloads.set(workload, key);
    }
    const snapshot = this.#snapshot;
    snapshot?.keys.add(key);
    if (!snapshot || !this.readable) this.#set(key, object, previous);
    else if (object !== previous) snapshot.changed.set(key, object);
    else snapshot.changed.delete(key);
  }

  remove(incoming: In, frozen: boolean): void {
    const key = this.#keyOf(incoming);
    this.rejected.delete(key ?? joinKey({ name: "", ...incoming.metadata }));
    if (key === undefined) return;
    if (this.#snapshot) {
      this.#snapshot.keys.delete(key);
      this.#snapshot.changed.delete(key);
      return;
    }
    const cached = this.indexer.delete(key);
    if (!cached || !this.readable) return;
    let last = cached;
    try {
      last = this.#prepare(incoming, frozen, cached);
    } catch {
      // The object is gone either way, and the cached state will do for the event.
    }
    this.#router.route(deleteEvent(key, isSameObject(last, cached) ? last : cached, cached), cached);
  }

  #set(key: string, object: T, previous: T | undefined): void {
    if (object === previous) return;
    this.indexer.set(key, object);
    if (!this.readable) return;
    if (previous && this.#isSelecting && differOnlyInVersion(previous, object)) return;
    if (previous && isSameObject(previous, object))
      return this.#router.route({ type: "update", key, object, previous }, previous);
    if (previous) this.#router.route(deleteEvent(key, previous, previous), previous);
    this.#router.route({ type: "add", key, object }, undefined);
  }

  /** Makes the store equal to the snapshot, in one step. Deletes are announced first. */
  complete(): void {
    if (!this.#snapshot) throw new Error("The source completed a snapshot that it had not begun.");
    const { keys, changed } = this.#snapshot;
    this.#snapshot = undefined;
    for (const key of this.rejected.keys()) if (!keys.has(key)) this.rejected.delete(key);
    for (const [key, object] of this.indexer.entries()) {
      if (keys.has(key)) continue;
      this.indexer.delete(key);
      if (this.readable) this.#router.route(deleteEvent(key, object, object), object);
    }
    for (const [key, object] of changed) this.#set(key, object, this.indexer.get(key));
    if (!this.readable && !this.#router.isEmpty) {
      for (const [key, object] of this.indexer.entries())
        this.#router.route({ type: "add", key, object, initial: true }, undefined);
    }
    this.readable = true;
  }
}
