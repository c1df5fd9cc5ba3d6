import { KubeError, type CallOptions, type ObjectMeta } from "@kubeloom/client";
import { stopOnAbort } from "@kubeloom/client/internal";
import type { Codec } from "./protocol/codec.ts";
import {
  createEvent,
  dataOf,
  DropError,
  requiredAttribute,
  RESYNC_REQUEST,
  RESYNC_RESPONSE,
  versionOf,
} from "./protocol/event.ts";
import type { CloudEvent, Envelope } from "./protocol/event.ts";
import { nextSequenceId } from "./protocol/ids.ts";
import {
  DATA_TYPE_ANNOTATION,
  MAX_ATTRIBUTE_BYTES,
  metadataOf,
  resourceAttributes,
  SOURCE_LABEL,
} from "./protocol/metadata.ts";
import { listedHashes } from "./protocol/resync.ts";
import { Session, type LinkOptions, type LinkStatus, type Role } from "./protocol/session.ts";
import { parseTime } from "./shape.ts";
import { ResourceStore, type Outcome } from "./store/resource-store.ts";
import { generationOf, isDeleting, wholeSeconds, type Resource } from "./store/resource.ts";
import type { Transport } from "./transports/transport.ts";

export interface AgentOptions<T extends Resource> extends LinkOptions {
  readonly transport: Transport;
  readonly codec: Codec<T>;
  /** It is the namespace of every resource. */
  readonly cluster: string;
  /** The `source` of the events that it sends. The default is `<cluster>-agent`. */
  readonly id?: string | undefined;
  /** How long a deleted id is remembered. The default is 10 minutes. */
  readonly tombstoneMs?: number | undefined;
}

function dropErrorFor(outcome: Exclude<Outcome, "applied">): DropError {
  switch (outcome) {
    case "duplicate":
      return new DropError("duplicate", "It holds nothing new.");
    case "stale":
      return new DropError("stale", "It is older than what is stored, or than the resource's deletion.");
    case "deleting":
      return new DropError("conflict", "The resource is being deleted.");
    case "conflict":
      return new DropError("conflict", "Its name belongs to a resource with another id.");
    case "malformed":
      return new DropError("malformed", "It has no deletion time.");
  }
}

function sourceOf(object: Resource): string {
  return object.metadata?.labels?.[SOURCE_LABEL] ?? "";
}

/**
 * The cluster's end of the protocol. Specs arrive in `store`. A status written there is sent to the resource's source,
 * and so is the news that a deleting resource has lost its last finalizer.
 */
export class CloudEventsAgent<T extends Resource> implements AsyncDisposable {
  readonly store: ResourceStore<T>;
  readonly #codec: Codec<T>;
  readonly #cluster: string;
  readonly #id: string;
  readonly #onlySource: string | undefined;
  readonly #stopping = new AbortController();
  readonly #session: Session;
  /** The ids whose status goes out because a source asked, and not because it changed. */
  readonly #asked = new Set<string>();
  /** The last states of deleted resources, until their deletion has been confirmed. */
  readonly #deleted = new Map<string, T>();
  /** Names for which a spec was dropped because another resource held them. It is asked for again once they are free. */
  readonly #contestedNames = new Set<string>();

  /** Starts at once. */
  constructor(options: AgentOptions<T>) {
    const { transport, codec, cluster, id = `${cluster}-agent`, tombstoneMs } = options;
    if (!cluster) throw new TypeError("An agent needs a `cluster`.");
    const { signal } = this.#stopping;
    this.#codec = codec;
    this.#cluster = cluster;
    this.#id = id;
    this.#onlySource = transport.source;
    this.store = new ResourceStore<T>({
      description: `${codec.kind} from ${transport.description}`,
      held: true,
      onWrite: (object, previous, removed) => this.#written(object, previous, removed),
      tombstoneMs,
      signal,
    });
    const role: Role = {
      dataType: codec.dataType,
      receive: (event) => this.#receive(event),
      answerResync: (event) => this.#answerResync(event),
      resyncRequests: (justConnected) => this.#resyncRequests(justConnected),
      deliver: (resourceId, send) => this.#deliver(resourceId, send),
      linkChanged: (error) => (error ? this.store.interrupt(error) : this.store.resume()),
    };
    this.#session = new Session(transport, { role: "agent", id, cluster }, role, options, signal);
    stopOnAbort(options.signal, signal, () => this.stop());
  }

  get status(): LinkStatus {
    return this.#session.status;
  }

  /** Resolves once it is connected and has handed the broker all that is due. That does not mean all specs are in. */
  flush({ signal }: CallOptions = {}): Promise<void> {
    return this.#session.flush(signal);
  }

  /** Asks the sources for what differs now. It does so by itself after connecting, and from time to time. */
  resync(): void {
    if (this.#stopping.signal.aborted) throw new KubeError("CLOSED", "The agent has been stopped.");
    this.#session.resync();
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#session.ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #receive(event: Envelope): void {
    const codec = this.#codec;
    if (requiredAttribute(event, "clustername") !== this.#cluster)
      throw new DropError("misaddressed", "It is for another cluster.");
    const uid = requiredAttribute(event, "resourceid");
    const stored = this.store.getById(uid);
    if (stored && sourceOf(stored) !== event.source)
      throw new DropError("misaddressed", "The resource belongs to another source.");
    const given = metadataOf(event);
    const metadata: ObjectMeta = {
      ...given,
      name: stored?.metadata?.name ?? (given.name || uid),
      namespace: this.#cluster,
      uid,
      generation: versionOf(event),
      labels: { ...given.labels, [SOURCE_LABEL]: event.source },
      annotations: { ...given.annotations, [DATA_TYPE_ANNOTATION]: codec.dataType },
    };
    const head = { apiVersion: codec.apiVersion, kind: codec.kind, metadata };
    if (event.attributes.deletiontimestamp !== undefined) return this.#receiveDelete(event, head as T, stored);

    const action = event.action === "update_request" ? "Modified" : "Added";
    const outcome = this.store.receive(action, { ...head, spec: codec.decodeSpec(dataOf(event)) } as T, event);
    if (outcome === "applied") {
      this.#deleted.delete(uid);
      return;
    }
    if (outcome === "deleting" || outcome === "conflict") this.#contestedNames.add(metadata.name!);
    // A source that repeats itself has not had our answer.
    if (outcome === "duplicate" && event.action !== RESYNC_RESPONSE) this.#session.send(uid);
    throw dropErrorFor(outcome);
  }

  #receiveDelete(event: Envelope, head: T, stored: T | undefined): void {
    const deletedAt = parseTime(event.attributes.deletiontimestamp, "The attribute deletiontimestamp");
    const { finalizer } = this.#codec;
    const uid = head.metadata!.uid!;
    // A repeat must not put back a finalizer that has been taken off.
    const cleaned = stored && isDeleting(stored) && !stored.metadata?.finalizers?.includes(finalizer ?? "");
    const marks = {
      deletionTimestamp: wholeSeconds(deletedAt),
      finalizers: finalizer && !cleaned ? [finalizer] : undefined,
    };
    const resource = { ...head, metadata: { ...head.metadata, ...marks } };
    const outcome = this.store.receive("Deleted", resource, { id: event.id, time: event.time ?? deletedAt });
    if (outcome !== "applied") throw dropErrorFor(outcome);
    if (!this.store.getById(uid)) this.#confirmDeletion({ ...resource, status: stored?.status });
  }

  #written(object: T, previous: T, removed: boolean): void {
    const { uid } = object.metadata!;
    if (!uid || !sourceOf(object)) return;
    if (removed) return this.#confirmDeletion(object);
    if (object.status === previous.status) return;
    this.#asked.delete(uid);
    this.#session.send(uid);
  }

  #confirmDeletion(last: T): void {
    const { uid = "", name = "" } = last.metadata!;
    this.#deleted.set(uid, { ...last, status: this.#codec.confirmDeletion(last.status, this.#cluster) });
    this.#asked.delete(uid);
    this.#session.send(uid);
    const wasContested = this.#contestedNames.delete(name);
    if (wasContested) this.#session.resync();
  }

  async #deliver(id: string, send: (event: CloudEvent) => Promise<void>): Promise<void> {
    const deleted = this.#deleted.get(id);
    const object = deleted ?? this.store.getById(id);
    const wasAsked = this.#asked.delete(id);
    const action = wasAsked ? RESYNC_RESPONSE : "update_request";
    // No status yet is not an empty status: the source keeps the one that it has.
    if (object?.status === undefined) return;
    const metadata = { ...object.metadata, resourceVersion: undefined };
    let about = resourceAttributes(metadata);
    if (Buffer.byteLength(about.metadata) > MAX_ATTRIBUTE_BYTES)
      about = resourceAttributes({ ...metadata, labels: undefined, annotations: undefined });
    const attributes = {
      ...about,
      originalsource: sourceOf(object),
      sequenceid: nextSequenceId(),
      statushash: this.#codec.hashStatus(object.status),
    };
    const type = `${this.#codec.dataType}.status.${action}`;
    await send(createEvent(this.#id, type, attributes, this.#codec.encodeStatus(object.status)));
    if (this.#deleted.get(id) === deleted) this.#deleted.delete(id);
  }

  #answerResync(event: Envelope): void {
    const { clustername } = event.attributes;
    if (clustername && clustername !== this.#cluster) throw new DropError("misaddressed", "It is for another cluster.");
    const hashes = listedHashes(event);
    for (const object of this.store.list()) {
      if (sourceOf(object) !== event.source || object.status === undefined) continue;
      const id = object.metadata!.uid!;
      const differs = hashes.has(id) && hashes.get(id) !== this.#codec.hashStatus(object.status);
      // An empty list asks for every status.
      if (hashes.size > 0 && !differs) continue;
      this.#asked.add(id);
      this.#session.send(id);
    }
  }

  /** A source deletes what it is shown and does not know, so each is shown only its own. */
  #resyncRequests(justConnected: boolean): CloudEvent[] {
    const held = Map.groupBy(this.store.list(), sourceOf);
    held.delete("");
    const request = (originalsource: string, objects: readonly T[] = []): CloudEvent =>
      createEvent(
        this.#id,
        `${this.#codec.dataType}.spec.${RESYNC_REQUEST}`,
        { clustername: this.#cluster, originalsource },
        {
          resourceVersions: objects.map((each) => ({
            resourceID: each.metadata?.uid,
            resourceVersion: generationOf(each),
          })),
        },
      );
    if (this.#onlySource) return [request("", held.get(this.#onlySource))];
    const addressed = [...held].map(([source, objects]) => request(source, objects));
    // Only a request to all reaches a source that has sent nothing so far.
    return justConnected || held.size === 0 ? [...addressed, request("")] : addressed;
  }
}
