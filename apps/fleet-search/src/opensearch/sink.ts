import { isDeepStrictEqual } from "node:util";
import { joinClusterKey, joinKey } from "@kubeloom/indexer";
import { backoffMs, keepTrying, messageOf, onAbort, sleep } from "@kubeloom/client/internal";
import type { KindName, WantedResource } from "@kubeloom/multicluster";
import type { Catalog, RowChange } from "../catalog/catalog.ts";
import { clusterOf, type Row } from "../catalog/row.ts";
import type { Connection, StoredDocument } from "./connection.ts";
import { documentId, indexName, toDocument } from "./documents.ts";

/** Past this many waiting documents, changes are not kept: their cluster is compared afresh instead. */
const MAX_WAITING = 10_000;
const BATCH_ITEMS = 500;
const BATCH_CHARACTERS = 4 * 1024 * 1024;
/** The pause between two rounds of writing, in which changes gather into a batch. */
const GATHER_MS = 50;
/** While single documents keep failing, the back-off doubles this often and no more, since new changes wait too. */
const MAX_SETBACKS = 5;
const COMPARE_ALL_MS = 600_000;

/** A resource that belongs in the backend. While its state is unknown, its documents are left as they are. */
export interface Scope extends WantedResource {
  readonly state: "unknown" | "absent" | "cached";
}

/** A document that may be out of date. What to write is looked up when it is sent, so an old state never wins. */
interface Pending extends KindName {
  readonly key: string;
  readonly index: string;
}

/** One bulk request. */
interface Batch {
  /** With their IDs, in the order of the request's actions. */
  readonly documents: readonly (readonly [string, Pending])[];
  /** The indexes that it writes to. */
  readonly indexes: ReadonlySet<string>;
  readonly lines: string;
}

export interface SinkOptions {
  readonly catalog: Catalog;
  /** Marks the documents that are this sink's to remove. */
  readonly owner: string;
  connect(signal: AbortSignal): Promise<Connection>;
  /** `problem` or `current` has changed. */
  onProgress(): void;
}

function includes(scope: Scope, { apiVersion, kind, metadata }: Row | StoredDocument["_source"]): boolean {
  if (scope.kind !== kind || scope.apiVersion !== apiVersion) return false;
  return !scope.namespace || !metadata.namespace || scope.namespace === metadata.namespace;
}

/** Keeps one OpenSearch equal to a part of the catalog. */
export class Sink {
  /** Why documents are missing or out of date. */
  problem: string | undefined;
  /** Whether all that is in scope has been compared and written. */
  current = false;
  readonly #options: SinkOptions;
  readonly #scopes = new Map<string, readonly Scope[]>();
  readonly #waiting = new Map<string, Pending>();
  /** Documents that OpenSearch refuses as they are. Each is tried again at its next change or comparison. */
  readonly #refused = new Map<string, string>();
  #toCompare: Set<string> | "all" = "all";
  #wake: (() => void) | undefined;

  constructor(options: SinkOptions) {
    this.#options = options;
  }

  setScopes(cluster: string, scopes: readonly Scope[]): void {
    if (isDeepStrictEqual(scopes, this.#scopes.get(cluster) ?? [])) return;
    if (scopes.length > 0) this.#scopes.set(cluster, scopes);
    else this.#scopes.delete(cluster);
    this.compare(cluster);
  }

  /** Has one cluster's documents, or all, compared with the catalog. */
  compare(cluster?: string): void {
    if (cluster === undefined) this.#toCompare = "all";
    else if (this.#toCompare !== "all") this.#toCompare.add(cluster);
    this.current = false;
    this.#wake?.();
  }

  #covers(row: Row): boolean {
    return this.#scopes.get(clusterOf(row))?.some((scope) => includes(scope, row)) ?? false;
  }

  #note({ key, row, previous, initial }: RowChange): void {
    const changed = row ?? previous;
    // A first sync changes its scope's state, and the comparison then writes only what differs.
    if (initial || !changed || !this.#covers(changed)) return;
    if (this.#waiting.size >= MAX_WAITING) return this.compare(clusterOf(changed));
    const { apiVersion, kind } = changed;
    this.#waiting.set(documentId(changed), { apiVersion, kind, key, index: indexName(kind) });
    this.#wake?.();
  }

  /** Writes until the signal aborts, and recovers from every failure. */
  async run(signal: AbortSignal): Promise<void> {
    const unlisten = this.#options.catalog.onChange((change) => this.#note(change));
    const timer = setInterval(() => this.compare(), COMPARE_ALL_MS);
    const unlistenAbort = onAbort(signal, () => this.#wake?.());
    const onFailure = (error: Error): void => {
      // OpenSearch may come back with less than it had, so everything is compared afresh.
      this.#waiting.clear();
      this.compare();
      this.#reportProgress(messageOf(error));
    };
    try {
      await keepTrying(({ progressed }) => this.#connectAndWrite(progressed, signal), { signal, onFailure });
    } finally {
      unlisten();
      unlistenAbort();
      clearInterval(timer);
    }
  }

  /** Writes through one connection, until a request fails as a whole or the signal aborts. */
  async #connectAndWrite(progressed: () => void, signal: AbortSignal): Promise<void> {
    const connection = await this.#options.connect(signal);
    try {
      let setbacks = 0;
      while (!signal.aborted) {
        const due = this.#toCompare;
        this.#toCompare = new Set();
        if (due === "all") await this.#compare(connection, undefined, signal);
        else if (due.size > 0) await this.#compare(connection, [...due], signal);

        const setback = await this.#flush(connection);
        setbacks = setback ? Math.min(setbacks + 1, MAX_SETBACKS) : 0;
        if (!setback) progressed();
        const [firstRefusal] = this.#refused.values();
        this.#reportProgress(setback ?? firstRefusal);

        const isIdle = this.current && this.#waiting.size === 0;
        if (isIdle && !signal.aborted) await new Promise<void>((resolve) => (this.#wake = resolve));
        await sleep(setback ? backoffMs(setbacks) : GATHER_MS, signal);
      }
    } finally {
      await connection.close();
    }
  }

  #reportProgress(problem: string | undefined): void {
    const current = this.#toCompare !== "all" && this.#toCompare.size === 0;
    if (problem === this.problem && current === this.current) return;
    this.problem = problem;
    this.current = current;
    this.#options.onProgress();
  }

  /** Queues a document that a comparison found to differ, and sends a batch once there is one. */
  async #queueDifference(connection: Connection, id: string, pending: Pending): Promise<void> {
    this.#waiting.set(id, pending);
    if (this.#waiting.size < BATCH_ITEMS) return;
    const setback = await this.#flush(connection);
    if (setback && this.#waiting.size >= MAX_WAITING) throw new Error(setback);
  }

  /** Finds where the documents of some clusters, or of all, differ from the catalog. */
  async #compare(connection: Connection, clusters: string[] | undefined, signal: AbortSignal): Promise<void> {
    const { catalog, owner } = this.#options;
    const scopes = new Map(this.#scopes);
    await catalog.caughtUp(signal);
    if (!clusters) this.#refused.clear();

    // First the stored documents: note those that are up to date, and remove those that have no row.
    const upToDate = new WeakSet<Row>();
    for await (const page of connection.stored(owner, clusters)) {
      for (const { _id, _index, _source } of page) {
        const { cluster, apiVersion, kind, metadata } = _source;
        const key = joinClusterKey(cluster, joinKey(metadata));
        const row = this.#rowFor(_id, { apiVersion, kind, key });
        if (row) {
          if (row.metadata.resourceVersion === metadata.resourceVersion) upToDate.add(row);
          continue;
        }
        const within = scopes.get(cluster)?.filter((scope) => includes(scope, _source)) ?? [];
        const mayStillExist = within.length > 0 && within.every(({ state }) => state === "unknown");
        if (!mayStillExist) await this.#queueDifference(connection, _id, { apiVersion, kind, key, index: _index });
      }
    }

    // Then the rows: write each whose document is missing or old.
    for (const cluster of clusters ?? scopes.keys()) {
      const kinds = new Map(scopes.get(cluster)?.map((scope) => [`${scope.apiVersion} ${scope.kind}`, scope]));
      for (const { apiVersion, kind } of kinds.values()) {
        const rows = catalog.rows({ apiVersion, kind });
        for (const key of rows?.keysByIndex("cluster", cluster) ?? []) {
          const row = rows!.get(key);
          if (row && !upToDate.has(row) && this.#covers(row))
            await this.#queueDifference(connection, documentId(row), { apiVersion, kind, key, index: indexName(kind) });
        }
      }
    }
  }

  /** What a document should hold. Undefined if it should not exist. */
  #rowFor(id: string, { apiVersion, kind, key }: Omit<Pending, "index">): Row | undefined {
    const row = this.#options.catalog.rows({ apiVersion, kind })?.get(key);
    return row && this.#covers(row) && documentId(row) === id ? row : undefined;
  }

  /** Takes up to `most` waiting documents. One that has a row is written, and one that has none is deleted. */
  #takeBatch(most: number): Batch {
    const documents: [string, Pending][] = [];
    const indexes = new Set<string>();
    let lines = "";
    for (const [id, pending] of this.#waiting) {
      this.#waiting.delete(id);
      documents.push([id, pending]);
      const address = { _index: pending.index, _id: id };
      const row = this.#rowFor(id, pending);
      if (row) {
        lines += `${JSON.stringify({ index: address })}\n${JSON.stringify(toDocument(row, this.#options.owner))}\n`;
        indexes.add(pending.index);
      } else {
        lines += `${JSON.stringify({ delete: address })}\n`;
      }
      if (documents.length === most || lines.length > BATCH_CHARACTERS) break;
    }
    return { documents, indexes, lines };
  }

  /** Tries once each document that waits now. Those that may yet succeed wait again, and the reason is returned. */
  async #flush(connection: Connection): Promise<string | undefined> {
    let setback: string | undefined;
    let left = this.#waiting.size;
    while (left > 0) {
      const { documents, indexes, lines } = this.#takeBatch(Math.min(left, BATCH_ITEMS));
      left -= documents.length;
      for (const index of indexes) {
        const isIntact = await connection.prepare(index);
        if (!isIntact) this.compare();
      }
      const results = await connection.bulk(lines);
      for (const [at, { status, error }] of results.entries()) {
        const [id, pending] = documents[at]!;
        this.#refused.delete(id);
        if (!error || status === 404) continue;
        const problem = `OpenSearch refused ${pending.kind} ${pending.key}: ${error.type} (HTTP ${status}).`;
        if (status !== 400) {
          this.#waiting.set(id, pending);
          setback ??= problem;
        } else if (this.#refused.size < MAX_WAITING) {
          this.#refused.set(id, problem);
        }
      }
    }
    return setback;
  }
}
