import { onAbort } from "@kubeloom/client/internal";
import type { Client } from "@opensearch-project/opensearch";
import { INDEX_PATTERN, MAPPING, OWN_FIELDS } from "./documents.ts";

export interface Credentials {
  readonly username: string;
  readonly password: string;
}

export interface StoredDocument {
  readonly _index: string;
  readonly _id: string;
  readonly _source: {
    readonly cluster: string;
    readonly apiVersion: string;
    readonly kind: string;
    readonly metadata: { readonly namespace?: string; readonly name: string; readonly resourceVersion?: string };
  };
}

export interface BulkResult {
  readonly status: number;
  readonly error?: { readonly type: string };
}

/** The requests that a sink makes, through the official client. */
export class Connection {
  readonly #client: Client;
  readonly #signal: AbortSignal;
  readonly #prepared = new Set<string>();

  private constructor(client: Client, signal: AbortSignal) {
    this.#client = client;
    this.#signal = signal;
  }

  static async open(nodes: string[], auth: Credentials | undefined, signal: AbortSignal): Promise<Connection> {
    const { Client } = await import("@opensearch-project/opensearch");
    return new Connection(new Client({ nodes, auth, maxRetries: nodes.length - 1 }), signal);
  }

  async #send<T>(request: Promise<T> & { abort(): void }): Promise<T> {
    const unlisten = onAbort(this.#signal, () => request.abort());
    return request.finally(unlisten);
  }

  /** Makes sure of an index, as a write would otherwise create it unmapped. False if it has been deleted under us. */
  async prepare(index: string): Promise<boolean> {
    const { indices } = this.#client;
    const known = this.#prepared.has(index);
    const { body: exists } = await this.#send(indices.exists({ index }));
    if (exists) {
      if (!known) await this.#send(indices.putMapping({ index, body: { properties: OWN_FIELDS } }));
      this.#prepared.add(index);
      return true;
    }
    const settings = { index: { number_of_shards: 1, auto_expand_replicas: "0-1" } };
    await this.#send(indices.create({ index, body: { settings, mappings: MAPPING } }));
    this.#prepared.add(index);
    return !known;
  }

  /** One result for each action. The request as a whole succeeds even if they all fail. */
  async bulk(lines: string): Promise<BulkResult[]> {
    // The client sends text as it is, though its types name only arrays.
    const { body } = await this.#send(this.#client.bulk({ body: lines as unknown as object[] }));
    return body.items.map((item) => Object.values(item)[0] as BulkResult);
  }

  /** The identity and version of an owner's documents, in some clusters or all. */
  async *stored(owner: string, clusters: readonly string[] | undefined): AsyncGenerator<StoredDocument[]> {
    const client = this.#client;
    const filter = [{ term: { owner } }, ...(clusters ? [{ terms: { cluster: [...clusters] } }] : [])];
    const _source = [
      "cluster",
      "apiVersion",
      "kind",
      "metadata.namespace",
      "metadata.name",
      "metadata.resourceVersion",
    ];
    await this.#send(client.indices.refresh({ index: INDEX_PATTERN }));
    const search = { size: 2000, sort: ["_doc"], _source, query: { bool: { filter } } };
    let { body } = await this.#send(
      client.search({ index: INDEX_PATTERN, scroll: "2m", allow_partial_search_results: false, body: search }),
    );
    while (body.hits.hits.length > 0) {
      yield body.hits.hits as unknown as StoredDocument[];
      const next = await this.#send(client.scroll({ body: { scroll: "2m", scroll_id: body._scroll_id! } }));
      body = next.body;
    }
    if (body._scroll_id) await this.#send(client.clearScroll({ body: { scroll_id: [body._scroll_id] } }));
  }

  async close(): Promise<void> {
    await this.#client.close();
  }
}
