import { messageOf } from "@kubeloom/client/internal";
import { objectKey } from "@kubeloom/indexer";
import { SaveFailure } from "../protocol/session.ts";
import type { Resource } from "../store/resource.ts";
import type { Table } from "../store/table.ts";
import type { Journal, SourceRecord } from "./journal.ts";

/** An agent that is away for longer than this, and holds a resource that was removed by force, keeps it. */
const TOMBSTONE_MS = 30 * 86_400_000;

export function idOf({ object }: SourceRecord<Resource>): string {
  return object.metadata!.uid!;
}

/** A source's records, kept equal to its journal. A change shows only once it has been saved. */
export class Ledger<T extends Resource> {
  readonly #records = new Map<string, SourceRecord<T>>();
  readonly #table: Table<T>;
  readonly #journal: Journal<T> | undefined;
  readonly #onOthers: (record: SourceRecord<T>) => void;

  /** `onOthers` hears of each record that comes from the journal after the first load. */
  constructor(table: Table<T>, journal: Journal<T> | undefined, onOthers: (record: SourceRecord<T>) => void) {
    this.#table = table;
    this.#journal = journal;
    this.#onOthers = onOthers;
    for (const record of journal?.read() ?? []) this.#show(record);
  }

  get(id: string): SourceRecord<T> | undefined {
    return this.#records.get(id);
  }

  records(): Iterable<SourceRecord<T>> {
    return this.#records.values();
  }

  refresh(): void {
    for (const record of this.#saving(() => this.#journal?.read()) ?? []) {
      this.#show(record);
      this.#onOthers(record);
    }
  }

  /** Runs `decide` on the latest state, and saves the records that it returns. If it throws, nothing changes. */
  change(decide: () => readonly SourceRecord<T>[]): readonly SourceRecord<T>[] {
    const journal = this.#journal;
    let records: readonly SourceRecord<T>[] = [];
    if (journal) {
      let refusal: { thrown: unknown } | undefined;
      this.#saving(() =>
        journal.transaction(() => {
          this.refresh();
          try {
            records = decide();
          } catch (thrown) {
            refusal = { thrown };
          }
          journal.write(records);
        }),
      );
      if (refusal) throw refusal.thrown;
    } else records = decide();
    for (const record of records) this.#show(record);
    return records;
  }

  expire(): void {
    const before = Date.now() - TOMBSTONE_MS;
    const old = [...this.records()].filter(({ removedAt = before }) => removedAt < before);
    if (old.length > 0) this.#saving(() => this.#journal?.expire(before));
    for (const record of old) this.#records.delete(idOf(record));
  }

  #saving<R>(step: () => R): R {
    try {
      return step();
    } catch (cause) {
      if (cause instanceof SaveFailure) throw cause;
      throw new SaveFailure(`Cannot use the journal: ${messageOf(cause)}`, { cause });
    }
  }

  #show(record: SourceRecord<T>): void {
    const shown = this.#table.getById(idOf(record));
    if (shown && (record.removedAt !== undefined || objectKey(shown) !== objectKey(record.object)))
      this.#table.remove(objectKey(shown));
    this.#records.set(
      idOf(record),
      record.removedAt === undefined ? { ...record, object: this.#table.put(record.object) } : record,
    );
  }
}
