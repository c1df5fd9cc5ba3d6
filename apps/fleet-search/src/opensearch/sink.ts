import { isDeepStrictEqual } from "node:util";
import { joinClusterKey, joinKey } from "@kubeloom/indexer";
import { backoffMs, messageOf, onAbort, sleep } from "@kubeloom/client/internal";
import type { KindName, WantedResource } from "@kubeloom/multicluster";
import type { Catalog, RowChange } from "../catalog/catalog.ts";
import { clusterOf, type Row } from "../catalog/row.ts";
import type { Connection, StoredDocument } from "./connection.ts";
import { documentId, indexName, toDocument } from "./documents.ts";

/** Past this many waiting documents, changes are not kept: their cluster is compared afresh instead. */
const MAX_WAITING = 10_000;
const BATCH_ITEMS = 500;
const BATCH_CHARACTERS = 4 << 20;
const GATHER_MS = 50;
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

export interface SinkOptions {
  readonly catalog: Catalog;
  /** Marks the documents that are this sink's to remove. */
  readonly owner: string;
  connect(signal: AbortSignal): Promise<Connection>;
  /** `problem` or `current` has changed. */
  onProgress(): void;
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

  #scopesOf(
    scopes: readonly Scope[] | undefined,
    { apiVersion, kind, metadata }: Row | StoredDocument["_source"],
  ): Scope[] {
    return (scopes ?? []).filter(
      (scope) =>
        scope.kind === kind &&
        scope.apiVersion === apiVersion &&
        (!scope.namespace || !metadata.namespace || scope.namespace === metadata.namespace),
    );
  }

  #covers(row: Row): boolean {
    return this.#scopesOf(this.#scopes.get(clusterOf(row)), row).length > 0;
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
    let connection: Connection | undefined;
    for (let failures = 0; !signal.aborted;) {
      try {
        connection ??= await this.#options.connect(signal);
        const clusters = this.#toCompare;
        this.#toCompare = new Set();
        if (clusters === "all" || clusters.size > 0)
          await this.#compare(connection, clusters === "all" ? undefined : [...clusters], signal);
        const setback = await this.#flush(connection);
        failures = setback ? Math.min(failures + 1, 5) : 0;
        this.#tell(setback ?? this.#refused.values().next().value);
        if (this.current && this.#waiting.size === 0 && !signal.aborted)
          await new Promise<void>((resolve) => (this.#wake = resolve));
        await sleep(setback ? backoffMs(failures) : GATHER_MS, signal);
      } catch (error) {
        if (signal.aborted) break;
        // It may come back with other credentials, or with less than it had.
        await connection?.close();
        connection = undefined;
        this.#waiting.clear();
        this.compare();
        this.#tell(messageOf(error));
        await sleep(backoffMs(++failures), signal).catch(() => {});
      }
    }
    unlisten();
    unlistenAbort();
    clearInterval(timer);
    await connection?.close();
  }

  #tell(problem: string | undefined): void {
    const current = this.#toCompare !== "all" && this.#toCompare.size === 0;
    if (problem === this.problem && current === this.current) return;
    [this.problem, this.current] = [problem, current];
    this.#options.onProgress();
  }

  async #compare(connection: Connection, clusters: string[] | undefined, signal: AbortSignal): Promise<void> {
    const { catalog, owner } = this.#options;
    const scopes = new Map(this.#scopes);
    await catalog.caughtUp(signal);
    if (!clusters) this.#refused.clear();
    const equal = new WeakSet<Row>();
    const send = async (id: string, pending: Pending): Promise<void> => {
      if (this.#waiting.set(id, pending).size < BATCH_ITEMS) return;
      const setback = await this.#flush(connection);
      if (setback && this.#waiting.size >= MAX_WAITING) throw new Error(setback);
    };
    for await (const page of connection.stored(owner, clusters)) {
      for (const { _id, _index, _source } of page) {
        const { cluster, apiVersion, kind, metadata } = _source;
        const key = joinClusterKey(cluster, joinKey(metadata));
        const row = this.#rowFor(_id, { apiVersion, kind, key });
        if (row && row.metadata.resourceVersion === metadata.resourceVersion) equal.add(row);
        if (row) continue;
        const within = this.#scopesOf(scopes.get(cluster), _source);
        if (within.length === 0 || within.some(({ state }) => state !== "unknown"))
          await send(_id, { apiVersion, kind, key, index: _index });
      }
    }
    for (const cluster of clusters ?? scopes.keys()) {
      const kinds = new Map(scopes.get(cluster)?.map((scope) => [`${scope.apiVersion} ${scope.kind}`, scope]));
      for (const { apiVersion, kind } of kinds.values()) {
        const rows = catalog.rows({ apiVersion, kind });
        for (const key of rows?.keysByIndex("cluster", cluster) ?? []) {
          const row = rows!.get(key);
          if (row && !equal.has(row) && this.#covers(row))
            await send(documentId(row), { apiVersion, kind, key, index: indexName(kind) });
        }
      }
    }
  }

  /** What a document should hold. Undefined if it should not exist. */
  #rowFor(id: string, { apiVersion, kind, key }: Omit<Pending, "index">): Row | undefined {
    const row = this.#options.catalog.rows({ apiVersion, kind })?.get(key);
    return row && this.#covers(row) && documentId(row) === id ? row : undefined;
  }

  /** Tries once each document that waits now. Those that may yet succeed wait again, and the reason is returned. */
  async #flush(connection: Connection): Promise<string | undefined> {
    let setback: string | undefined;
    for (let left = this.#waiting.size; left > 0;) {
      const batch: [string, Pending][] = [];
      const indexes = new Set<string>();
      let lines = "";
      for (const [_id, pending] of this.#waiting) {
        this.#waiting.delete(_id);
        const row = this.#rowFor(_id, pending);
        lines += `${JSON.stringify({ [row ? "index" : "delete"]: { _index: pending.index, _id } })}\n`;
        if (row) lines += `${JSON.stringify(toDocument(row, this.#options.owner))}\n`;
        if (row) indexes.add(pending.index);
        batch.push([_id, pending]);
        if (--left === 0 || batch.length === BATCH_ITEMS || lines.length > BATCH_CHARACTERS) break;
      }
      for (const index of indexes) if (!(await connection.prepare(index))) this.compare();
      for (const [at, { status, error }] of (await connection.bulk(lines)).entries()) {
        const [id, pending] = batch[at]!;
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
