import { messageOf } from "@kubeloom/client/internal";
import { objectKey } from "@kubeloom/indexer";
import { SaveFailure } from "../protocol/session.ts";
import type { Resource } from "../store/resource.ts";
import type { Table } from "../store/table.ts";
import type { Journal, SourceRecord } from "./journal.ts";
import { isPending } from "./transitions.ts";

/** An agent that is away for longer than this, and holds a resource that was removed by force, keeps it. */
const TOMBSTONE_MS = 30 * 86_400_000;

export function idOf({ object }: SourceRecord<Resource>): string {
  return object.metadata!.uid!;
}

/** Runs a step on the journal. Whatever it throws comes out as a SaveFailure. */
function usingJournal<R>(step: () => R): R {
  try {
    return step();
  } catch (cause) {
    if (cause instanceof SaveFailure) throw cause;
    throw new SaveFailure(`Cannot use the journal: ${messageOf(cause)}`, { cause });
  }
}

/** A source's records, kept equal to its journal. A change shows only once it has been saved. */
export class RecordBook<T extends Resource> {
  readonly #records = new Map<string, SourceRecord<T>>();
  readonly #table: Table<T>;
  readonly #journal: Journal<T> | undefined;
  readonly #onWrittenElsewhere: (record: SourceRecord<T>) => void;

  /** `onWrittenElsewhere` hears of each record that comes from the journal after the first load. */
  constructor(table: Table<T>, journal: Journal<T> | undefined, onWrittenElsewhere: (record: SourceRecord<T>) => void) {
    this.#table = table;
    this.#journal = journal;
    this.#onWrittenElsewhere = onWrittenElsewhere;
    for (const record of journal?.read() ?? []) this.#show(record);
  }

  get(id: string): SourceRecord<T> | undefined {
    return this.#records.get(id);
  }

  isPending(id: string): boolean {
    const record = this.#records.get(id);
    return record !== undefined && isPending(record);
  }

  records(): Iterable<SourceRecord<T>> {
    return this.#records.values();
  }

  refresh(): void {
    for (const record of usingJournal(() => this.#journal?.read()) ?? []) {
      this.#show(record);
      this.#onWrittenElsewhere(record);
    }
  }

  /** Runs `decide` on the latest state, and saves the records that it returns. If it throws, nothing changes. */
  change(decide: () => readonly SourceRecord<T>[]): readonly SourceRecord<T>[] {
    const records = this.#journal ? this.#decideAndSave(this.#journal, decide) : decide();
    for (const record of records) this.#show(record);
    return records;
  }

  #decideAndSave(journal: Journal<T>, decide: () => readonly SourceRecord<T>[]): readonly SourceRecord<T>[] {
    let records: readonly SourceRecord<T>[] = [];
    // What `decide` throws is thrown after the transaction, so that it is not taken for a failure of the journal.
    let rejection: { thrown: unknown } | undefined;
    usingJournal(() =>
      journal.transaction(() => {
        this.refresh();
        try {
          records = decide();
        } catch (thrown) {
          rejection = { thrown };
        }
        journal.write(records);
      }),
    );
    if (rejection) throw rejection.thrown;
    return records;
  }

  /** Forgets old tombstones. */
  expire(): void {
    const before = Date.now() - TOMBSTONE_MS;
    const old = [...this.records()].filter(({ removedAt }) => removedAt !== undefined && removedAt < before);
    if (old.length > 0) usingJournal(() => this.#journal?.expire(before));
    for (const record of old) this.#records.delete(idOf(record));
  }

  /** Keeps a record, and makes the table agree with it. */
  #show(record: SourceRecord<T>): void {
    const id = idOf(record);
    const isTombstone = record.removedAt !== undefined;
    const shown = this.#table.getById(id);
    if (shown && (isTombstone || objectKey(shown) !== objectKey(record.object))) this.#table.remove(objectKey(shown));
    this.#records.set(id, isTombstone ? record : { ...record, object: this.#table.put(record.object) });
  }
}
