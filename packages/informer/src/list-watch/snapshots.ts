import { ApiError, hasCode, KubeError } from "@kubeloom/client";
import { nextPageToken, timerMs } from "@kubeloom/client/internal";
import type { KubeObject, Status } from "@kubeloom/client";
import type { ObjectDecoder } from "../json/object-decoder.ts";
import { ListBody } from "./list-body.ts";
import { decode, openWatch, put, type Batch, type Batches, type OpenWatch } from "./open-watch.ts";
import type { ListWatchTuning } from "./options.ts";
import { isCacheStarting, isOverload } from "./recovery.ts";
import type { Requests } from "./requests.ts";

/** A streaming list that brings less than this within its stall time is making no headway. */
const HEADWAY_BYTES = 32 << 10;
const STREAMING_BATCH_BYTES = 256 << 10;
const STREAMING_BATCH_MS = 10;

/** Where a snapshot ended. */
export interface SnapshotEnd {
  /** Undefined if the server gave none, so that there is nothing to watch from. */
  readonly resourceVersion: string | undefined;
  /** A streaming list goes on as a watch. The caller must close it. */
  readonly watch?: OpenWatch;
}

/** Reads all of a resource's objects, by a streaming list or in pages. It yields `begin` and the puts. */
export class Snapshots {
  readonly #decoder: ObjectDecoder;
  readonly #tuning: ListWatchTuning;
  readonly #signal: AbortSignal;
  #nameless = false;

  constructor(decoder: ObjectDecoder, tuning: ListWatchTuning, signal: AbortSignal) {
    this.#decoder = decoder;
    this.#tuning = tuning;
    this.#signal = signal;
  }

  /** Whether the last snapshot left out an object because it had no name. */
  get hadNameless(): boolean {
    return this.#nameless;
  }

  async *take(requests: Requests, mayStream: boolean): Batches<SnapshotEnd> {
    this.#nameless = false;
    if (mayStream && this.#tuning.streamingList !== false && (await requests.hasPings())) {
      // A login must not count as a stall.
      await requests.authenticate();
      try {
        return yield* this.#streamingList(requests);
      } catch (error) {
        // Servers refuse streaming lists in many ways. If the cause is another, the paged list meets it too.
        if ((isOverload(error) && !isCacheStarting(error)) || hasCode(error, "TIMEOUT") || this.#signal.aborted)
          throw error;
      }
    }
    try {
      return yield* this.#pagedList(requests, this.#tuning.pageSize ?? 500);
    } catch (error) {
      if (!hasCode(error, "GONE")) throw error;
      // The continue token expired. The one offered in its place would mix two snapshots.
      return yield* this.#pagedList(requests, undefined);
    }
  }

  #puts(objects: readonly KubeObject[]): Batch {
    const named = objects.filter((object) => object.metadata?.name);
    this.#nameless ||= named.length < objects.length;
    return named.map(put);
  }

  async *#pagedList(requests: Requests, limit: number | undefined): Batches<SnapshotEnd> {
    yield [{ type: "begin" }];
    for (let token: string | undefined; ;) {
      const stream = await requests.list(limit, token);
      const body = new ListBody(this.#decoder);
      try {
        for (;;) {
          const chunks = await stream.read({ minBytes: body.wantedBytes });
          if (!chunks) break;
          yield this.#puts(decode(stream, body, chunks));
        }
      } finally {
        stream.close();
      }
      yield this.#puts(body.finish());
      token = nextPageToken(body.metadata?.continue, token);
      if (!token) return { resourceVersion: body.metadata?.resourceVersion || undefined };
    }
  }

  async *#streamingList(requests: Requests): Batches<SnapshotEnd> {
    const unfinished = new KubeError("BAD_RESPONSE", "The streaming list did not end its first part.");
    const stallMs = this.#tuning.streamingStallMs ?? 5000;
    const unanswered = new AbortController();
    const timer = setTimeout(() => unanswered.abort(unfinished), timerMs(stallMs));
    const parameters = { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" };
    const opening = openWatch(requests, this.#decoder, parameters, unanswered.signal);
    const { stream, body } = await opening.finally(() => clearTimeout(timer));
    let handedOver = false;
    try {
      yield [{ type: "begin" }];
      for (let bytes = 0, stalledMs = 0; stalledMs < stallMs;) {
        // While objects flow, they are gathered into batches. When they stop, each wait is a tenth of the stall time.
        const maxWaitMs = bytes > 0 ? STREAMING_BATCH_MS : stallMs / 10;
        const began = performance.now();
        const chunks = await stream.read({ minBytes: bytes > 0 ? STREAMING_BATCH_BYTES : 1, maxWaitMs });
        if (!chunks) break;
        bytes = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
        const waitedMs = Math.min(performance.now() - began, maxWaitMs);
        stalledMs = Math.max(0, stalledMs + waitedMs - (bytes / HEADWAY_BYTES) * stallMs);
        const events = decode(stream, body, chunks);
        const added: KubeObject[] = [];
        for (const [at, { type, object }] of events.entries()) {
          if (type === "ADDED") {
            added.push(object);
          } else if (type === "BOOKMARK" && object.metadata?.annotations?.["k8s.io/initial-events-end"] === "true") {
            const { resourceVersion } = object.metadata;
            if (!resourceVersion) throw unfinished;
            yield this.#puts(added);
            handedOver = true;
            return { resourceVersion, watch: { stream, body, early: events.slice(at + 1) } };
          } else if (type !== "BOOKMARK") {
            throw type === "ERROR" ? new ApiError(requests.action("watch"), object as Status) : unfinished;
          }
        }
        if (added.length > 0) yield this.#puts(added);
      }
      throw unfinished;
    } finally {
      if (!handedOver) stream.close();
    }
  }
}
