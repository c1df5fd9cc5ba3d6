import type { Codec } from "../protocol/codec.ts";
import {
  createEvent,
  dataOf,
  MAX_VERSION,
  DropError,
  requiredAttribute,
  RESYNC_REQUEST,
  RESYNC_RESPONSE,
  versionOf,
} from "../protocol/event.ts";
import type { CloudEvent, Envelope } from "../protocol/event.ts";
import { compareSequenceIds } from "../protocol/ids.ts";
import { metadataOf, resourceAttributes } from "../protocol/metadata.ts";
import { listedVersions } from "../protocol/resync.ts";
import { Session, type LinkOptions, type Role } from "../protocol/session.ts";
import { generationOf, isDeleting, withMetadata, type Resource } from "../store/resource.ts";
import type { Table } from "../store/table.ts";
import type { Transport } from "../transports/transport.ts";
import type { SourceRecord } from "./journal.ts";
import { idOf, type RecordBook } from "./record-book.ts";
import { isPending, removed, sequenceOf, withSequence } from "./transitions.ts";

const FIRST_RETRY_MS = 10_000;
/** A record that another process wrote waits this long, since that process may be sending it too. */
const OTHERS_GRACE_MS = 500;
/** Every cluster reads all of a broadcast. Past so many hashes read in all, each gets a request of its own. */
const MAX_BROADCAST_HASHES = 10_000;

interface Options<T extends Resource> extends LinkOptions {
  readonly id: string;
  readonly codec: Codec<T>;
  readonly transport: Transport;
  readonly passive?: boolean | undefined;
  readonly prune?: boolean | undefined;
}

/** The outbox's key for the request about a cluster's unknown ids. The slash keeps it apart from resource ids. */
function strangersKey(cluster: string): string {
  return `/${cluster}`;
}

function specAction(object: Resource, due: string | undefined): string {
  if (due === RESYNC_RESPONSE) return due;
  if (isDeleting(object)) return "delete_request";
  return due === "create_request" || generationOf(object) === 1 ? "create_request" : "update_request";
}

/** What a source says to agents, and what it makes of their answers. */
export class SourceLink<T extends Resource> {
  readonly session: Session;
  readonly #options: Options<T>;
  readonly #table: Table<T>;
  readonly #book: RecordBook<T>;
  /** The action of each event that goes out whether or not its resource is pending. */
  readonly #due = new Map<string, string>();
  /** How often each pending resource has been sent. */
  readonly #attempts = new Map<string, number>();
  /**
   * The ids that an agent listed and we have no record of, by `strangersKey`. We ask for their statuses, which tell their
   * names and sources.
   */
  readonly #strangers = new Map<string, { cluster: string; ids: readonly string[] }>();
  readonly #hashes = new WeakMap<T, string>();

  constructor(options: Options<T>, table: Table<T>, book: RecordBook<T>, signal: AbortSignal) {
    const { id, codec, transport, passive = false } = options;
    this.#options = options;
    this.#table = table;
    this.#book = book;
    const role: Role = {
      dataType: codec.dataType,
      receive: (event) => this.#receive(event),
      answerResync: (event) => (passive ? undefined : this.#answerResync(event)),
      resyncRequests: passive ? undefined : (justConnected) => this.#resyncRequests(justConnected),
      deliver: (key, send) => this.#deliver(key, send),
      linkChanged: (error) => table.setFailure(error),
    };
    this.session = new Session(transport, { role: "source", id, passive }, role, options, signal);
  }

  send(id: string, action: string): void {
    this.#due.set(id, action);
    this.#attempts.delete(id);
    this.session.send(id);
  }

  writtenElsewhere(record: SourceRecord<T>): void {
    if (this.#options.passive) return;
    const id = idOf(record);
    const isUnconfirmedRemoval = record.removedAt !== undefined && !record.acknowledged;
    if (!isUnconfirmedRemoval && !isPending(record)) return;
    if (isUnconfirmedRemoval) this.#due.set(id, "delete_request");
    this.#attempts.delete(id);
    this.session.send(id, OTHERS_GRACE_MS);
  }

  async #deliver(key: string, send: (event: CloudEvent) => Promise<void>): Promise<void> {
    const strangers = this.#strangers.get(key);
    if (!strangers) return this.#deliverSpec(key, send);
    this.#strangers.delete(key);
    // No status has the empty hash, so the agent sends each of them.
    const hashes = strangers.ids.map((resourceID) => ({ resourceID, statusHash: "" }));
    return send(this.#statusRequest(strangers.cluster, hashes));
  }

  /** Sends a spec or a delete, and schedules its repeat for as long as the agent has not answered. */
  async #deliverSpec(id: string, send: (event: CloudEvent) => Promise<void>): Promise<void> {
    this.#book.refresh();
    const record = this.#book.get(id);
    const due = this.#due.get(id);
    this.#due.delete(id);
    if (record && (due || isPending(record))) {
      try {
        await send(this.#specEvent(record.object, due));
      } catch (error) {
        if (due && !this.#due.has(id)) this.#due.set(id, due);
        throw error;
      }
    }
    if (!this.#book.isPending(id)) {
      this.#attempts.delete(id);
      return;
    }
    const attempts = this.#attempts.get(id) ?? 0;
    this.#attempts.set(id, attempts + 1);
    this.session.send(id, Math.min(FIRST_RETRY_MS * 2 ** attempts, this.session.resyncMs));
  }

  #specEvent(object: T, due: string | undefined): CloudEvent {
    const { id, codec } = this.#options;
    const { annotations, deletionTimestamp } = object.metadata!;
    const about = resourceAttributes({
      ...object.metadata,
      resourceVersion: String(generationOf(object)),
      annotations: withSequence(annotations, undefined),
    });
    const attributes = {
      ...about,
      originalsource: "",
      ...(deletionTimestamp && { deletiontimestamp: deletionTimestamp }),
    };
    return createEvent(
      id,
      `${codec.dataType}.spec.${specAction(object, due)}`,
      attributes,
      deletionTimestamp ? undefined : codec.encodeSpec(object.spec),
    );
  }

  #checkAddress({ attributes }: Envelope): void {
    if (attributes.originalsource && attributes.originalsource !== this.#options.id)
      throw new DropError("misaddressed", "It is for another source.");
  }

  #receive(event: Envelope): void {
    const { codec, passive, prune } = this.#options;
    this.#checkAddress(event);
    const id = requiredAttribute(event, "resourceid");
    const version = versionOf(event);
    const sequence = requiredAttribute(event, "sequenceid");
    const status = codec.decodeStatus(dataOf(event));
    const gone = codec.confirmsDeletion(status);
    const { clustername: cluster, originalsource } = event.attributes;
    /** For an agent that is wrong about whether the resource should exist: sends it the spec, or the delete. */
    const correctAgent = (): void => {
      if (!passive) this.send(id, RESYNC_RESPONSE);
    };

    this.#book.change(() => {
      const record = this.#book.get(id);
      const order = compareSequenceIds(sequence, record && sequenceOf(record.object));
      if (!record) {
        if (gone || !prune || !originalsource || !cluster)
          throw new DropError("unknown", "There is no record of the resource.");
        // Pruning: with a tombstone for it, the agent is sent a delete.
        const metadata = { name: metadataOf(event).name || id, namespace: cluster, uid: id, generation: version };
        correctAgent();
        return [removed({ object: { metadata } as T, acknowledged: 0 })];
      }
      const { object } = record;
      if (cluster && cluster !== object.metadata?.namespace)
        throw new DropError("misaddressed", "The resource belongs to another cluster.");
      if (order === 0) throw new DropError("duplicate", "Its sequence id has been seen.");
      if (order < 0) throw new DropError("stale", "A later status has been seen.");
      const seen = withMetadata(object, { annotations: withSequence(object.metadata?.annotations, sequence) });
      if (record.removedAt !== undefined) {
        if (!gone) correctAgent();
        return [{ ...record, object: seen, acknowledged: gone ? 1 : record.acknowledged }];
      }
      if (version > generationOf(object))
        throw new DropError("conflict", "It is about a later version than the source has.");
      if (!gone) return [{ object: { ...seen, status }, acknowledged: Math.max(record.acknowledged, version) }];
      if (isDeleting(object) && version === generationOf(object))
        return [{ ...removed({ ...record, object: seen }), acknowledged: 1 }];
      correctAgent();
      throw new DropError("conflict", "It confirms a deletion that was not asked for.");
    });
  }

  #answerResync(event: Envelope): void {
    this.#checkAddress(event);
    const cluster = requiredAttribute(event, "clustername");
    const listed = listedVersions(event);
    const due: string[] = [];
    this.#book.change(() =>
      this.#table.list({ namespace: cluster }).flatMap((object) => {
        const id = object.metadata!.uid!;
        const held = listed.get(id) ?? 0;
        listed.delete(id);
        if (isDeleting(object) || held !== generationOf(object)) due.push(id);
        // The agent is ahead, as after a restore from backup, and would ignore anything lower.
        if (held > generationOf(object) && held < MAX_VERSION)
          return { object: withMetadata(object, { generation: held + 1 }), acknowledged: held };
        return held === this.#book.get(id)!.acknowledged ? [] : { object, acknowledged: held };
      }),
    );
    const strangers: string[] = [];
    // What is left in `listed` is not in the table: it has been removed here, or was never known.
    for (const id of listed.keys()) {
      const hasTombstone = this.#book.get(id)?.object.metadata?.namespace === cluster;
      if (hasTombstone) due.push(id);
      else strangers.push(id);
    }
    for (const id of due) this.send(id, RESYNC_RESPONSE);
    if (strangers.length === 0) return;
    if (!this.#options.prune)
      throw new DropError(
        "unknown",
        `The agent holds ${strangers.length} resources that there is no record of, such as ${strangers[0]}. They stay.`,
      );
    this.#strangers.set(strangersKey(cluster), { cluster, ids: strangers });
    this.session.send(strangersKey(cluster));
  }

  #statusRequest(clustername: string, statusHashes: readonly object[]): CloudEvent {
    const { id, codec } = this.#options;
    return createEvent(
      id,
      `${codec.dataType}.status.${RESYNC_REQUEST}`,
      { clustername, originalsource: "" },
      { statusHashes },
    );
  }

  #resyncRequests(justConnected: boolean): CloudEvent[] {
    this.#book.refresh();
    this.#book.expire();
    // Agents that stayed connected do not know that they have missed anything.
    if (justConnected) {
      for (const record of this.#book.records()) {
        if (isPending(record)) this.session.send(idOf(record));
      }
    }
    const entry = (object: T): object => {
      const statusHash = this.#hashes.get(object) ?? this.#options.codec.hashStatus(object.status);
      this.#hashes.set(object, statusHash);
      return { resourceID: object.metadata?.uid, statusHash };
    };
    const all = this.#table.list();
    const clusters = Map.groupBy(all, (object) => object.metadata!.namespace!);
    return this.#options.transport.broadcasts && all.length * clusters.size <= MAX_BROADCAST_HASHES
      ? [this.#statusRequest("", all.map(entry))]
      : [...clusters].map(([cluster, objects]) => this.#statusRequest(cluster, objects.map(entry)));
  }
}
