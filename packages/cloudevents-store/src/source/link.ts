import type { Codec } from "../protocol/codec.ts";
import {
  createEvent,
  dataOf,
  MAX_VERSION,
  Refusal,
  required,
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
import { idOf, type Ledger } from "./ledger.ts";
import { isPending, removed, sequenceOf, withSequence } from "./transitions.ts";

const FIRST_RETRY_MS = 10_000;
/** Whoever wrote to the journal may be sending it too. */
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

/** What a source says to agents, and what it makes of their answers. */
export class SourceLink<T extends Resource> {
  readonly session: Session;
  readonly #options: Options<T>;
  readonly #table: Table<T>;
  readonly #ledger: Ledger<T>;
  /** The action of each event that goes out whether or not its resource is pending. */
  readonly #due = new Map<string, string>();
  /** How often each pending resource has been sent. */
  readonly #attempts = new Map<string, number>();
  /** Under `/cluster`, which is its key in the outbox too: ids that an agent listed and we have no record of. Their statuses will tell their names and sources. */
  readonly #strangers = new Map<string, string[]>();
  readonly #hashes = new WeakMap<T, string>();

  constructor(options: Options<T>, table: Table<T>, ledger: Ledger<T>, signal: AbortSignal) {
    const { id, codec, transport, passive = false } = options;
    this.#options = options;
    this.#table = table;
    this.#ledger = ledger;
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
    if (record.removedAt !== undefined && !record.acknowledged) this.#due.set(id, "delete_request");
    else if (!isPending(record)) return;
    this.#attempts.delete(id);
    this.session.send(id, OTHERS_GRACE_MS);
  }

  async #deliver(key: string, send: (event: CloudEvent) => Promise<void>): Promise<void> {
    const strangers = this.#strangers.get(key);
    if (strangers) {
      this.#strangers.delete(key);
      return send(
        this.#statusRequest(
          key.slice(1),
          strangers.map((resourceID) => ({ resourceID, statusHash: "" })),
        ),
      );
    }
    this.#ledger.refresh();
    const [record, due] = [this.#ledger.get(key), this.#due.get(key)];
    this.#due.delete(key);
    if (!record || !(due ?? isPending(record))) return void this.#attempts.delete(key);
    try {
      await send(this.#specEvent(record.object, due));
    } catch (error) {
      if (due && !this.#due.has(key)) this.#due.set(key, due);
      throw error;
    }
    if (!this.#isPending(key)) return void this.#attempts.delete(key);
    const attempts = this.#attempts.get(key) ?? 0;
    this.#attempts.set(key, attempts + 1);
    this.session.send(key, Math.min(FIRST_RETRY_MS * 2 ** attempts, this.session.resyncMs));
  }

  #isPending(id: string): boolean {
    const record = this.#ledger.get(id);
    return record !== undefined && isPending(record);
  }

  #specEvent(object: T, due: string | undefined): CloudEvent {
    const { id, codec } = this.#options;
    const { annotations, deletionTimestamp } = object.metadata!;
    const usual = due === "create_request" || generationOf(object) === 1 ? "create_request" : "update_request";
    const action = due === RESYNC_RESPONSE ? due : deletionTimestamp ? "delete_request" : usual;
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
      `${codec.dataType}.spec.${action}`,
      attributes,
      deletionTimestamp ? undefined : codec.encodeSpec(object.spec),
    );
  }

  #checkAddress({ attributes }: Envelope): void {
    if ((attributes.originalsource || this.#options.id) !== this.#options.id)
      throw new Refusal("misaddressed", "It is for another source.");
  }

  #receive(event: Envelope): void {
    const { codec, passive, prune } = this.#options;
    this.#checkAddress(event);
    const [id, version, sequence] = [required(event, "resourceid"), versionOf(event), required(event, "sequenceid")];
    const status = codec.decodeStatus(dataOf(event));
    const gone = codec.confirmsDeletion(status);
    const { clustername: cluster, originalsource } = event.attributes;
    /** The agent is wrong about whether the resource should exist. */
    const correct = (): void => (passive ? undefined : this.send(id, RESYNC_RESPONSE));

    this.#ledger.change(() => {
      const record = this.#ledger.get(id);
      const order = compareSequenceIds(sequence, record && sequenceOf(record.object));
      if (!record) {
        if (gone || !prune || !originalsource || !cluster)
          throw new Refusal("unknown", "There is no record of the resource.");
        const metadata = { name: metadataOf(event).name || id, namespace: cluster, uid: id, generation: version };
        correct();
        return [removed({ object: { metadata } as T, acknowledged: 0 })];
      }
      const { object } = record;
      if ((cluster || object.metadata?.namespace) !== object.metadata?.namespace)
        throw new Refusal("misaddressed", "The resource belongs to another cluster.");
      if (order === 0) throw new Refusal("duplicate", "Its sequence id has been seen.");
      if (order < 0) throw new Refusal("stale", "A later status has been seen.");
      const seen = withMetadata(object, { annotations: withSequence(object.metadata?.annotations, sequence) });
      if (record.removedAt !== undefined) {
        if (!gone) correct();
        return [{ ...record, object: seen, acknowledged: gone ? 1 : record.acknowledged }];
      }
      if (version > generationOf(object))
        throw new Refusal("conflict", "It is about a later version than the source has.");
      if (!gone) return [{ object: { ...seen, status }, acknowledged: Math.max(record.acknowledged, version) }];
      if (isDeleting(object) && version === generationOf(object))
        return [{ ...removed({ ...record, object: seen }), acknowledged: 1 }];
      correct();
      throw new Refusal("conflict", "It confirms a deletion that was not asked for.");
    });
  }

  #answerResync(event: Envelope): void {
    this.#checkAddress(event);
    const cluster = required(event, "clustername");
    const listed = listedVersions(event);
    const due: string[] = [];
    this.#ledger.change(() =>
      this.#table.list({ namespace: cluster }).flatMap((object) => {
        const id = object.metadata!.uid!;
        const held = listed.get(id) ?? 0;
        listed.delete(id);
        if (isDeleting(object) || held !== generationOf(object)) due.push(id);
        // The agent is ahead, as after a restore from backup, and would ignore anything lower.
        if (held > generationOf(object) && held < MAX_VERSION)
          return { object: withMetadata(object, { generation: held + 1 }), acknowledged: held };
        return held === this.#ledger.get(id)!.acknowledged ? [] : { object, acknowledged: held };
      }),
    );
    const strangers: string[] = [];
    for (const id of listed.keys())
      (this.#ledger.get(id)?.object.metadata?.namespace === cluster ? due : strangers).push(id);
    for (const id of due) this.send(id, RESYNC_RESPONSE);
    if (strangers.length === 0) return;
    if (!this.#options.prune)
      throw new Refusal(
        "unknown",
        `The agent holds ${strangers.length} resources that there is no record of, such as ${strangers[0]}. They stay.`,
      );
    this.#strangers.set(`/${cluster}`, strangers);
    this.session.send(`/${cluster}`);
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
    this.#ledger.refresh();
    this.#ledger.expire();
    // Agents that stayed connected do not know that they have missed anything.
    if (justConnected)
      for (const record of this.#ledger.records()) if (isPending(record)) this.session.send(idOf(record));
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
