import { KubeError, type CallOptions, type ObjectRef, type PatchOptions } from "@kubeloom/client";
import { tellObserver } from "@kubeloom/client/internal";
import { joinKey, objectKey, type Query } from "@kubeloom/indexer";
import type { Change, InformerEvent, InformerStatus, Source, SourceContext } from "@kubeloom/informer";
import type { Subscriber, Subscription } from "@kubeloom/informer";
import { share } from "@kubeloom/informer/internal";
import { applyMergePatch } from "./merge-patch.ts";
import { generationOf, isDeleting, wholeSeconds, withMetadata, type Resource } from "./resource.ts";
import { Table, type ReadableStore, type WatchOptions } from "./table.ts";
import { Tombstones, type Provenance, type Tombstone } from "./tombstones.ts";

const KEPT_EVENT_IDS = 8;

export type Action = "Added" | "Modified" | "Deleted";

/**
 * - `applied`: the store has taken it in.
 * - `duplicate`: it holds nothing new.
 * - `stale`: the store has something newer, or has seen the object deleted.
 * - `deleting`: it is an update to an object whose deletion has begun.
 * - `conflict`: its name belongs to an object with another id.
 * - `malformed`: it is `Deleted` and has no deletionTimestamp.
 */
export type Outcome = "applied" | "duplicate" | "stale" | "deleting" | "conflict" | "malformed";

/** The event that a resource came in. It tells a late copy from a new object with the same id. */
export interface Origin {
  readonly id?: string | undefined;
  /** Milliseconds since 1970, by the sender's clock. */
  readonly time?: number | undefined;
}

export interface StoreOptions<T> {
  /** For messages. */
  readonly description?: string | undefined;
  /** How long a deleted id is remembered. The default is 10 minutes. */
  readonly tombstoneMs?: number | undefined;
  /** Informers wait for the first `resume()`. */
  readonly held?: boolean | undefined;
  /** Hears of each `update`, `patch` or `delete` that changed or removed an object, and of nothing received. */
  readonly onWrite?: ((object: T, previous: T, removed: boolean) => void) | undefined;
  /** Stops the informers and watches on this store. A write after that throws CLOSED. */
  readonly signal?: AbortSignal | undefined;
}

function keyOf(ref: ObjectRef): string {
  if (typeof ref === "string") return ref;
  return "name" in ref && !("metadata" in ref) ? joinKey(ref) : objectKey(ref as Resource);
}

function idOf(object: Resource): string {
  return object.metadata?.uid ?? objectKey(object);
}

/** Whether a resource that was deleted has been made again, as opposed to an old event coming late. */
function isRecreation(action: Action, generation: number, { id = "", time }: Origin, tombstone: Tombstone): boolean {
  if (tombstone.eventIds.includes(id)) return false;
  if (generation > tombstone.generation) return true;
  if (time === undefined || tombstone.time === undefined) return action === "Added";
  return time > tombstone.time;
}

/**
 * Resources that arrive as events, and the changes made to them here. Every write is whole before it returns, and
 * watchers hear of it afterwards.
 */
export class ResourceStore<T extends Resource> implements ReadableStore<T> {
  declare readonly "~object"?: T;
  readonly description: string;
  readonly closed: AbortSignal | undefined;
  readonly #table: Table<T>;
  readonly #tombstones: Tombstones;
  readonly #provenance = new Map<string, Provenance>();
  readonly #onWrite: StoreOptions<T>["onWrite"];

  constructor({ description = "a resource store", tombstoneMs = 600_000, ...options }: StoreOptions<T> = {}) {
    this.description = description;
    this.closed = options.signal;
    this.#table = new Table(description, { closed: options.signal, held: options.held });
    this.#tombstones = new Tombstones(tombstoneMs);
    this.#onWrite = options.onWrite;
  }

  get size(): number {
    return this.#table.size;
  }

  get(key: string): T | undefined {
    return this.#table.get(key);
  }

  getById(id: string): T | undefined {
    return this.#table.getById(id);
  }

  list(query?: Query): T[] {
    return this.#table.list(query);
  }

  select(query: Query): Source<T> {
    return this.#table.select(query);
  }

  get status(): InformerStatus {
    return this.#table.status;
  }

  subscribe(subscriber: Subscriber<InformerEvent<T>>, options?: CallOptions): Subscription {
    return this.#table.subscribe(subscriber, options);
  }

  watch(options?: WatchOptions): AsyncIterableIterator<InformerEvent<T>> {
    return this.#table.watch(options);
  }

  changes(context: SourceContext): AsyncIterable<readonly Change<T>[]> {
    return this.#table.changes(context);
  }

  /** Only a delete that was seen proves absence. Any other id may exist, and not have arrived yet. */
  presence(id: string): "present" | "deleted" | "unknown" {
    if (this.getById(id)) return "present";
    return this.#tombstones.get(id) ? "deleted" : "unknown";
  }

  /** Makes informers `stale`, with this cause. */
  interrupt(error: Error): void {
    this.#table.setFailure(error);
  }

  resume(): void {
    this.#table.setFailure(undefined);
  }

  /** Throws ALREADY_EXISTS if the name or the uid is taken. */
  add(object: T): T {
    this.#throwIfStopped();
    const key = objectKey(object);
    if (this.get(key) ?? this.getById(idOf(object)))
      throw new KubeError("ALREADY_EXISTS", `Cannot add "${key}": its name or its uid is taken.`);
    return this.#table.put(object);
  }

  /**
   * Throws NOT_FOUND, or CONFLICT if it names another uid or resourceVersion than is stored. A deletion cannot be
   * undone, and taking the last finalizer off a deleting object removes it.
   */
  update(object: T): T {
    this.#throwIfStopped();
    const key = objectKey(object);
    const previous = this.#existing(key);
    const { uid, resourceVersion, deletionTimestamp } = previous.metadata!;
    if (
      (object.metadata?.uid ?? uid) !== uid ||
      (object.metadata?.resourceVersion ?? resourceVersion) !== resourceVersion
    )
      throw new KubeError("CONFLICT", `Cannot update "${key}": it has changed since it was read.`);
    return this.#write(withMetadata(object, { uid, deletionTimestamp }), previous);
  }

  /** Removes an object, or marks it as deleting while it has finalizers. */
  delete(ref: ObjectRef): void {
    this.#throwIfStopped();
    const previous = this.#existing(keyOf(ref));
    if (!isDeleting(previous))
      this.#write(withMetadata(previous, { deletionTimestamp: wholeSeconds(Date.now()) }), previous);
  }

  /** With `patch`, it lets the finalizer and status helpers of `@kubeloom/controller` work on this store. */
  async find(ref: ObjectRef): Promise<T | undefined> {
    return this.get(keyOf(ref));
  }

  /** Applies a JSON merge patch, by the rules of `update`. */
  async patch(ref: ObjectRef, patch: object, { type = "merge", dryRun }: PatchOptions = {}): Promise<T> {
    this.#throwIfStopped();
    if (type !== "merge" || Array.isArray(patch) || dryRun)
      throw new KubeError("BAD_REQUEST", "A store takes merge patches only, and no dry run.");
    const previous = this.#existing(keyOf(ref));
    const { name, namespace } = previous.metadata!;
    return this.update(withMetadata(applyMergePatch(previous, patch) as T, { name, namespace }));
  }

  #throwIfStopped(): void {
    if (this.closed?.aborted)
      throw new KubeError("CLOSED", `Cannot write to ${this.description}: it has been stopped.`);
  }

  #existing(key: string): T {
    const object = this.get(key);
    if (!object) throw new KubeError("NOT_FOUND", `There is no "${key}" in ${this.description}.`);
    return object;
  }

  #write(object: T, previous: T): T {
    const removed = isDeleting(object) && !object.metadata?.finalizers?.length;
    const stored = removed ? share(object, previous) : this.#table.put(object);
    if (removed) this.#remove(stored);
    if (!removed && stored === previous) return stored;
    // So that a controller knows the event that follows for its own.
    tellObserver({
      object: stored,
      deleted: removed,
      subresource: stored.status === previous.status ? undefined : "status",
    });
    this.#onWrite?.(stored, previous, removed);
    return stored;
  }

  #remove(object: T): void {
    this.#table.remove(objectKey(object));
    this.#leaveTombstone(idOf(object), generationOf(object));
  }

  #leaveTombstone(id: string, generation: number): void {
    const { time, eventIds = [] } = this.#provenance.get(id) ?? {};
    this.#provenance.delete(id);
    this.#tombstones.set(id, { generation, time, eventIds, finalizers: [] });
  }

  /**
   * Takes in what the resource's owner sent. The uid decides which object is meant, so `Added` and `Modified` both
   * create or replace. The status, and finalizers that were added here, are kept.
   */
  receive(action: Action, resource: T, origin: Origin = {}): Outcome {
    this.#throwIfStopped();
    const holder = this.get(objectKey(resource));
    const id = idOf(resource);
    const stored = this.getById(id) ?? (holder && idOf(holder) === id ? holder : undefined);
    const nameTaken = !stored && holder !== undefined;
    if (action === "Deleted") return this.#receiveDelete(resource, stored, nameTaken, origin);
    if (action !== "Added" && action !== "Modified") throw new TypeError(`"${String(action)}" is not an action.`);

    const generation = generationOf(resource);
    if (!stored) {
      const tombstone = this.#tombstones.get(id);
      if (tombstone && !isRecreation(action, generation, origin, tombstone)) return "stale";
      if (nameTaken) return "conflict";
      this.#recordOrigin(resource, origin, undefined);
      this.#table.put(resource);
      return "applied";
    }
    if (isDeleting(stored)) return "deleting";
    // Generation 0 is "unversioned". Between such, and between equals, only the clock can tell.
    const ordered = generation !== 0 && generation !== generationOf(stored);
    const isOlder = ordered ? generation < generationOf(stored) : this.#predates(id, origin);
    if (isOlder) return "stale";
    const { name, namespace } = stored.metadata!;
    const finalizers = this.#recordOrigin(resource, origin, stored);
    const merged = {
      ...resource,
      metadata: { ...resource.metadata, name, namespace, finalizers },
      status: stored.status ?? resource.status,
    };
    return this.#table.put(merged) === stored ? "duplicate" : "applied";
  }

  #receiveDelete(resource: T, stored: T | undefined, nameTaken: boolean, origin: Origin): Outcome {
    if (!isDeleting(resource)) return "malformed";
    const id = idOf(resource);
    const generation = generationOf(resource);
    const tombstone = this.#tombstones.get(id);
    if (!stored) {
      // A repeat must not make the tombstone older than it was.
      const time = origin.time === undefined ? tombstone?.time : Math.max(origin.time, tombstone?.time ?? 0);
      const finalizers = this.#recordOrigin(resource, { id: origin.id, time }, undefined);
      if (finalizers && !nameTaken) this.#table.put(resource);
      else this.#leaveTombstone(id, Math.max(generation, tombstone?.generation ?? 0));
      return "applied";
    }
    // A delete may name any generation, so it takes the clock too to show that it meant an earlier object of this id.
    const mayMeanEarlierObject = tombstone !== undefined || generation !== generationOf(stored);
    if (!isDeleting(stored) && mayMeanEarlierObject && this.#predates(id, origin)) return "stale";
    const finalizers = this.#recordOrigin(resource, origin, stored);
    if (!finalizers) {
      this.#remove(stored);
      return "applied";
    }
    const deletionTimestamp = stored.metadata?.deletionTimestamp ?? resource.metadata?.deletionTimestamp;
    const marks = { deletionTimestamp, finalizers, generation: resource.metadata?.generation };
    return this.#table.put(withMetadata(stored, marks)) === stored ? "duplicate" : "applied";
  }

  /** Whether an event was made before the latest one that the object came from. */
  #predates(id: string, { time }: Origin): boolean {
    return time !== undefined && time < (this.#provenance.get(id)?.time ?? 0);
  }

  /** Records where an object came from. Returns the finalizers that it is to have, if any. */
  #recordOrigin(resource: T, { id: eventId, time }: Origin, stored: T | undefined): readonly string[] | undefined {
    const id = idOf(resource);
    let known = this.#provenance.get(id);
    if (!known) {
      known = { time, eventIds: [...(this.#tombstones.get(id)?.eventIds ?? [])], finalizers: [] };
      this.#provenance.set(id, known);
    }
    if (time !== undefined) known.time = stored && isDeleting(stored) ? Math.max(time, known.time ?? 0) : time;
    if (eventId) known.eventIds.push(eventId);
    if (known.eventIds.length > KEPT_EVENT_IDS) known.eventIds.shift();

    const sentBefore = known.finalizers;
    const sentNow = resource.metadata?.finalizers ?? [];
    known.finalizers = [...sentNow];
    const isWithdrawn = (finalizer: string): boolean => sentBefore.includes(finalizer) && !sentNow.includes(finalizer);
    const kept = stored?.metadata?.finalizers?.filter((finalizer) => !isWithdrawn(finalizer)) ?? [];
    const finalizers = [...new Set([...kept, ...sentNow])];
    return finalizers.length > 0 ? finalizers : undefined;
  }
}
