import { closeSync, existsSync, openSync } from "node:fs";
import type { DatabaseSync, StatementSync } from "node:sqlite";
import { messageOf, parseJson } from "@kubeloom/client/internal";
import type { Journal, SourceRecord } from "@kubeloom/cloudevents-store";
import type { ManifestWork } from "@kubeloom/manifest-work";

/** "klws" in ASCII. It marks a SQLite file as one of ours. */
const APPLICATION_ID = 0x6b6c7773;
const SCHEMA_VERSION = 1;
const SCHEMA = `
  CREATE TABLE source (id TEXT NOT NULL) STRICT;
  CREATE TABLE works (
    revision INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    cluster TEXT NOT NULL,
    name TEXT NOT NULL,
    acknowledged INTEGER NOT NULL,
    removed_at INTEGER,
    object TEXT NOT NULL
  ) STRICT;
  CREATE INDEX works_by_cluster ON works (cluster, name);
  CREATE INDEX works_by_name ON works (name);
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${SCHEMA_VERSION};`;

interface Row {
  readonly revision: number;
  readonly id: string;
  readonly acknowledged: number;
  readonly removed_at: number | null;
  readonly object: string;
}

/** The rows that a journal loads. A list that is empty or left out allows any. */
export type Scope = Readonly<Partial<Record<"id" | "cluster" | "name", readonly string[]>>>;

export interface DatabaseOptions {
  /** It must be the one that the database was made for. */
  readonly sourceId: string | undefined;
  readonly create: boolean;
  /** Whether each commit waits for the disk. Without that it outlives the process, but perhaps not the machine. */
  readonly durable: boolean;
}

function openFile(file: string): DatabaseSync {
  // Node 22 warns that the module is experimental, which is nothing that a user can act on.
  const listeners = process.listeners("warning");
  process.removeAllListeners("warning");
  const sqlite = process.getBuiltinModule("node:sqlite");
  process.nextTick(() => listeners.forEach((listener) => process.on("warning", listener)));
  // Works may hold Secrets. SQLite gives its other files the mode of this one.
  if (!existsSync(file)) closeSync(openSync(file, "a", 0o600));
  return new sqlite.DatabaseSync(file);
}

/** The works of one source. Any number of processes may have it open. */
export class Database {
  readonly sourceId: string;
  readonly #db: DatabaseSync;

  constructor(file: string, { sourceId, create, durable }: DatabaseOptions) {
    if (!existsSync(file) && !create) throw new Error(`There is no database ${file}. Name one with --db.`);
    if (!existsSync(file) && !sourceId)
      throw new Error(`The new database ${file} needs a source: give --config or --source-id.`);
    let db;
    try {
      db = openFile(file);
      this.#db = db;
      db.exec("PRAGMA busy_timeout = 30000");
      if (this.#isEmpty() && create && sourceId) this.#initialise(sourceId);
      if (this.#pragma("application_id") !== APPLICATION_ID) throw new Error("it was not made by work-source");
      const version = this.#pragma("user_version");
      if (version !== SCHEMA_VERSION)
        throw new Error(`it has schema version ${version}, and this program reads ${SCHEMA_VERSION}`);
      db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = ${durable ? "FULL" : "NORMAL"}`);
      this.sourceId = db.prepare("SELECT id FROM source").get()?.id as string;
      if (sourceId !== undefined && sourceId !== this.sourceId)
        throw new Error(`it belongs to the source "${this.sourceId}", not "${sourceId}"`);
    } catch (cause) {
      db?.close();
      throw new Error(`Cannot use the database ${file}: ${messageOf(cause)}.`, { cause });
    }
  }

  #pragma(name: string): number {
    return this.#db.prepare(`PRAGMA ${name}`).get()?.[name] as number;
  }

  #isEmpty(): boolean {
    return this.#pragma("schema_version") === 0;
  }

  #initialise(sourceId: string): void {
    this.#transaction(() => {
      // Another process may have got here first.
      if (!this.#isEmpty()) return;
      this.#db.exec(SCHEMA);
      this.#db.prepare("INSERT INTO source VALUES (?)").run(sourceId);
    });
  }

  #transaction(work: () => void): void {
    this.#db.exec("BEGIN IMMEDIATE");
    try {
      work();
      this.#db.exec("COMMIT");
    } catch (error) {
      // After some failures, such as a full disk, SQLite has rolled back by itself.
      if (this.#db.isTransaction) this.#db.exec("ROLLBACK");
      throw error;
    }
  }

  journal(scope: Scope = {}): Journal<ManifestWork> {
    const db = this.#db;
    const limits = Object.entries(scope).filter(([, values]) => values.length > 0);
    const parameters = limits.map(([, values]) => JSON.stringify(values));
    const inScope = limits.map(([column]) => `AND ${column} IN (SELECT value FROM json_each(?))`).join(" ");
    const select = (revision: string): StatementSync =>
      db.prepare(`SELECT revision, id, acknowledged, removed_at, object FROM works WHERE ${revision} > ? ${inScope}`);
    // The first read is best served by an index on the scope, and later ones by the revision. A unary plus keeps SQLite
    // from searching by a column.
    const selectAll = select("+revision");
    const selectNew = select("revision");
    const latest = db.prepare("SELECT max(revision) AS revision FROM works");
    const insert = db.prepare(
      "INSERT OR REPLACE INTO works (id, cluster, name, acknowledged, removed_at, object) VALUES (?, ?, ?, ?, ?, ?)",
    );
    /** The highest revision that this journal has read or written. */
    let seen = 0;
    /** The last revision that the current transaction wrote. It counts as seen only once that is committed. */
    let written = 0;

    return {
      read(): SourceRecord<ManifestWork>[] {
        // Asked first, so that a write in between is read now or next time, and never passed over.
        const newest = (latest.get()?.revision as number | null) ?? 0;
        if (newest <= seen) return [];
        const rows = (seen === 0 ? selectAll : selectNew).all(seen, ...parameters) as unknown as Row[];
        const records = rows
          .sort((a, b) => a.revision - b.revision)
          .map(({ id, acknowledged, removed_at, object }) => ({
            object: parseJson<ManifestWork>(object, `The stored work ${id}`),
            acknowledged,
            removedAt: removed_at ?? undefined,
          }));
        seen = Math.max(newest, rows.at(-1)?.revision ?? 0);
        return records;
      },
      write(records) {
        for (const { object, acknowledged, removedAt = null } of records) {
          const { uid = "", namespace = "", name = "" } = object.metadata!;
          const json = JSON.stringify({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } });
          written = Number(insert.run(uid, namespace, name, acknowledged, removedAt, json).lastInsertRowid);
        }
      },
      transaction: (work) => {
        written = 0;
        this.#transaction(work);
        seen = Math.max(seen, written);
      },
      expire: (before) => void db.prepare("DELETE FROM works WHERE removed_at < ?").run(before),
    };
  }

  close(): void {
    this.#db.close();
  }
}
