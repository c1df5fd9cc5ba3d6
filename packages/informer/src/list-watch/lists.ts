import { nextPageToken } from "@kubeloom/client/internal";
import type { KubeObject } from "@kubeloom/client";
import { Unreadable } from "../protobuf/unreadable.ts";
import { sizeOf } from "../size-of.ts";
import type { ListMetadata } from "./bodies.ts";
import { decode, type Batch, type Batches } from "./open-watch.ts";
import { PageSizes } from "./page-sizes.ts";
import { mayBeTimeLimit } from "./recovery.ts";
import type { Requests } from "./requests.ts";

/** With fewer objects left than this, it does not pay to give up the first page. */
const LONG_LIST = 1000;
const SAMPLE_BYTES = 64 << 10;
const GOOD_RATIO = 4;
const PAGES_ONLY_MS = 3_600_000;

interface Page {
  readonly metadata: ListMetadata | undefined;
  readonly bytes: number;
  /** It was left unread, since one plain list is the better way. */
  readonly wasGivenUp: boolean;
}

/** Reads all of a resource's objects by lists. Each way yields `begin` and the puts, and returns the version. */
export class Lists {
  readonly #sizes: PageSizes;
  readonly #puts: (objects: readonly KubeObject[]) => Batch;
  #pagesOnlyUntil: number;
  /** Whether to ask for gzip, by the look of the last first page. */
  #compresses = false;

  constructor(pageSize: number | undefined, puts: (objects: readonly KubeObject[]) => Batch) {
    this.#sizes = new PageSizes(pageSize);
    this.#puts = puts;
    this.#pagesOnlyUntil = pageSize === undefined ? 0 : Infinity;
  }

  /** In pages, unless the first shows a long list that the server can send whole at less cost. */
  async *paged(requests: Requests): Batches<string | undefined> {
    yield [{ type: "begin" }];
    for (let token: string | undefined, limit = this.#sizes.first; ;) {
      const began = performance.now();
      let page;
      try {
        page = yield* this.#page(requests, limit, token);
      } catch (error) {
        if (mayBeTimeLimit(error)) this.#sizes.failedAfter(performance.now() - began);
        throw error;
      }
      if (page.wasGivenUp) return yield* this.plain(requests);
      token = nextPageToken(page.metadata?.continue, token);
      if (!token) {
        this.#sizes.succeeded();
        return page.metadata?.resourceVersion || undefined;
      }
      limit = this.#sizes.after(limit, page.bytes, performance.now() - began);
    }
  }

  /** In one answer. If that fails, as at the server's time limit, snapshots stay with pages for a while. */
  async *plain(requests: Requests): Batches<string | undefined> {
    yield [{ type: "begin" }];
    try {
      for (let token: string | undefined; ;) {
        const { metadata } = yield* this.#page(requests, undefined, token);
        // A server may page unasked.
        token = nextPageToken(metadata?.continue, token);
        if (!token) return metadata?.resourceVersion || undefined;
      }
    } catch (error) {
      const until = error instanceof Unreadable ? 0 : performance.now() + PAGES_ONLY_MS;
      this.#pagesOnlyUntil = Math.max(this.#pagesOnlyUntil, until);
      throw error;
    }
  }

  async *#page(requests: Requests, limit: number | undefined, token: string | undefined): Batches<Page> {
    const { stream, body } = await requests.list(limit, token, this.#compresses);
    let mayGiveUp = performance.now() >= this.#pagesOnlyUntil && limit !== undefined && token === undefined;
    let bytes = 0;
    try {
      for (let chunks: Buffer[] | undefined = []; chunks;) {
        chunks = await stream.read({ minBytes: body.wantedBytes, maxBytes: body.wantedBytes });
        if (chunks && bytes === 0 && token === undefined) this.#compresses = compressesWell(chunks);
        bytes += sizeOf(chunks ?? []);
        const items = chunks ? decode(stream, body, chunks) : body.finish();
        if (mayGiveUp && isLong(body.metadata)) {
          mayGiveUp = false;
          if (await requests.sendsWholeListsCheaply()) return { metadata: undefined, bytes, wasGivenUp: true };
        }
        yield this.#puts(items);
      }
      return { metadata: body.metadata, bytes, wasGivenUp: false };
    } finally {
      stream.close();
    }
  }
}

/** Under a selector, the server does not say how many are left. */
function isLong(metadata: ListMetadata | undefined): boolean {
  return Boolean(metadata?.continue) && (metadata?.remainingItemCount ?? Infinity) >= LONG_LIST;
}

/** Pods shrink to a tenth, and are then cheaper to send and to take in. On keys and the like, gzip only costs time. */
function compressesWell(chunks: readonly Buffer[]): boolean {
  if (sizeOf(chunks) < SAMPLE_BYTES) return false;
  const sample = Buffer.concat(chunks, SAMPLE_BYTES);
  return process.getBuiltinModule("node:zlib").deflateRawSync(sample, { level: 1 }).length < SAMPLE_BYTES / GOOD_RATIO;
}
