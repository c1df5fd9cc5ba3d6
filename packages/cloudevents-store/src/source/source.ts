import { KubeError, type CallOptions } from "@kubeloom/client";
import { stopOnAbort } from "@kubeloom/client/internal";
import { objectKey } from "@kubeloom/indexer";
import type { Codec } from "../protocol/codec.ts";
import type { LinkOptions, LinkStatus } from "../protocol/session.ts";
import type { Resource } from "../store/resource.ts";
import { Table, type ReadableStore } from "../store/table.ts";
import type { Transport } from "../transports/transport.ts";
import type { Journal, SourceRecord } from "./journal.ts";
import { idOf, RecordBook } from "./record-book.ts";
import { SourceLink } from "./link.ts";
import { applied, checkResource, deleting, idFor, removed } from "./transitions.ts";

export interface SourceOptions<T extends Resource> extends LinkOptions {
  /** The `source` of its events. It goes into resource ids, so it must never change. */
  readonly id: string;
  readonly codec: Codec<T>;
  /** Without one it only reads and writes the journal, and leaves the sending to a source that shares it. */
  readonly transport?: Transport | undefined;
  /** Without one, all is forgotten when the process ends. */
  readonly journal?: Journal<T> | undefined;
  /** Sends only its own writes, and neither asks for resyncs nor answers them. For a short job beside another source. */
  readonly passive?: boolean | undefined;
  /** Deletes from clusters the resources of this source that it has no record of. By default they are reported and stay. */
  readonly prune?: boolean | undefined;
}

export interface ApplyResult<T> {
  readonly result: "created" | "updated" | "unchanged";
  readonly object: T;
}

/**
 * The hub's end of the protocol. A resource's namespace is its cluster. Writes are saved and visible when they return,
 * and are sent until the agent answers.
 */
export class CloudEventsSource<T extends Resource> implements AsyncDisposable {
  /** The resources, with their statuses. One that is being deleted stays until its agent confirms. */
  readonly store: ReadableStore<T>;
  readonly #id: string;
  readonly #codec: Codec<T>;
  readonly #book: RecordBook<T>;
  readonly #link: SourceLink<T> | undefined;
  readonly #stopping = new AbortController();

  /** Loads the journal, and only then connects. */
  constructor(options: SourceOptions<T>) {
    const { id, codec, transport } = options;
    if (!id) throw new TypeError("A source needs an `id`.");
    const { signal } = this.#stopping;
    const table = new Table<T>(`${codec.kind} of source ${id}`, { closed: signal });
    this.store = table;
    this.#id = id;
    this.#codec = codec;
    this.#book = new RecordBook(table, options.journal, (record) => this.#link?.writtenElsewhere(record));
    this.#link = transport && new SourceLink({ ...options, transport }, table, this.#book, signal);
    stopOnAbort(options.signal, signal, () => this.stop());
  }

  /** Undefined without a transport. */
  get status(): LinkStatus | undefined {
    return this.#link?.session.status;
  }

  /**
   * Creates resources, or replaces their spec, labels and annotations; a change raises the generation. All are applied
   * or none: it throws INVALID for a bad one, and CONFLICT for one that is being deleted.
   */
  apply(resources: readonly Resource[]): ApplyResult<T>[] {
    const wanted = new Map<string, T>();
    for (const resource of resources) {
      const checked = checkResource(this.#codec, resource);
      const id = idFor(this.#id, this.#codec, checked);
      const twin = wanted.get(id);
      if (twin)
        throw new KubeError(
          "CONFLICT",
          `Cannot apply both "${objectKey(twin)}" and "${objectKey(checked)}": they have the same id.`,
        );
      wanted.set(id, checked);
    }
    const results = new Map<string, ApplyResult<T>["result"]>();
    this.#change(() =>
      [...wanted].flatMap(([id, resource]) => {
        const record = applied(id, resource, this.#book.get(id));
        if (!record) {
          results.set(id, "unchanged");
          return [];
        }
        results.set(id, this.store.getById(id) ? "updated" : "created");
        return [record];
      }),
    );
    return [...results].map(([id, result]) => {
      if (result !== "unchanged" || this.isPending(id))
        this.#link?.send(id, result === "created" ? "create_request" : "update_request");
      return { result, object: this.store.getById(id)! };
    });
  }

  /**
   * Starts to delete resources, by `cluster/name`. All are deleted or none: it throws NOT_FOUND. With `force` they are
   * removed here at once, and their agents are told whenever they show that they still hold them.
   */
  delete(keys: readonly string[], { force = false } = {}): void {
    const records = this.#change(() =>
      keys.map((key) => {
        const record = this.#book.get(this.store.get(key)?.metadata?.uid ?? "");
        if (!record) throw new KubeError("NOT_FOUND", `Cannot delete "${key}": there is no such ${this.#codec.kind}.`);
        return force ? removed(record) : deleting(record);
      }),
    );
    for (const record of records) this.#link?.send(idOf(record), "delete_request");
  }

  #change(decide: () => readonly SourceRecord<T>[]): readonly SourceRecord<T>[] {
    this.#throwIfStopped();
    return this.#book.change(decide);
  }

  #throwIfStopped(): void {
    if (this.#stopping.signal.aborted) throw new KubeError("CLOSED", "The source has been stopped.");
  }

  /** Whether the agent has yet to show that it holds the latest version of this id, or to confirm its deletion. */
  isPending(id: string): boolean {
    return this.#book.isPending(id);
  }

  /** Takes in what others have written to the journal. Every write does so first. */
  refresh(): void {
    this.#throwIfStopped();
    this.#book.refresh();
  }

  /** Resolves once it is connected and has handed the broker all that is due. */
  async flush({ signal }: CallOptions = {}): Promise<void> {
    this.#throwIfStopped();
    await this.#link?.session.flush(signal);
  }

  /** Asks the agents for the statuses that differ now. It does so by itself after connecting, and from time to time. */
  resync(): void {
    this.#throwIfStopped();
    this.#link?.session.resync();
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#link?.session.ended;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
