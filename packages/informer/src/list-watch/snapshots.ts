import { ApiError, hasCode, KubeError } from "@kubeloom/client";
import { timerMs } from "@kubeloom/client/internal";
import type { KubeObject, Status } from "@kubeloom/client";
import { Unreadable } from "../protobuf/unreadable.ts";
import { sizeOf } from "../size-of.ts";
import { Lists } from "./lists.ts";
import { decode, put, type Batch, type Batches, type OpenWatch } from "./open-watch.ts";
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

/** Reads all of a resource's objects, by lists or by a streaming list. It yields `begin` and the puts. */
export class Snapshots {
  readonly #tuning: ListWatchTuning;
  readonly #signal: AbortSignal;
  readonly #lists: Lists;
  #nameless = false;

  constructor(tuning: ListWatchTuning, signal: AbortSignal) {
    this.#tuning = tuning;
    this.#lists = new Lists(tuning.pageSize, (objects) => this.#puts(objects));
    this.#signal = signal;
  }

  /** Whether the last snapshot left out an object because it had no name. */
  get hadNameless(): boolean {
    return this.#nameless;
  }

  async *take(requests: Requests, mayStream: boolean): Batches<SnapshotEnd> {
    const { streamingList } = this.#tuning;
    this.#nameless = false;
    const streamed = mayStream && streamingList ? yield* this.#tryStreaming(requests) : undefined;
    if (streamed) return streamed;
    try {
      return { resourceVersion: yield* this.#lists.paged(requests) };
    } catch (error) {
      if (!hasCode(error, "GONE")) throw error;
    }
    // The continue token expired, and the one offered in its place would mix two snapshots. What is left is to take all
    // at once, at best as a stream, which the server does not cut off after a minute.
    const rescued = mayStream && streamingList === undefined ? yield* this.#tryStreaming(requests) : undefined;
    return rescued ?? { resourceVersion: yield* this.#lists.plain(requests) };
  }

  /** Undefined if the server or the link does not take a streaming list. */
  async *#tryStreaming(requests: Requests): Batches<SnapshotEnd | undefined> {
    if (!(await requests.hasPings())) return undefined;
    // A login must not count as a stall.
    await requests.authenticate();
    try {
      return yield* this.#streamingList(requests);
    } catch (error) {
      // Servers refuse streaming lists in many ways. If the cause is another, a plain list meets it too.
      const isBusy = (isOverload(error) && !isCacheStarting(error)) || hasCode(error, "TIMEOUT");
      if (isBusy || error instanceof Unreadable || this.#signal.aborted) throw error;
      return undefined;
    }
  }

  #puts(objects: readonly KubeObject[]): Batch {
    const named = objects.filter((object) => object.metadata?.name);
    this.#nameless ||= named.length < objects.length;
    return named.map(put);
  }

  async *#streamingList(requests: Requests): Batches<SnapshotEnd> {
    const unfinished = new KubeError("BAD_RESPONSE", "The streaming list did not end its first part.");
    const stallMs = this.#tuning.streamingStallMs ?? 5000;
    const unanswered = new AbortController();
    const timer = setTimeout(() => unanswered.abort(unfinished), timerMs(stallMs));
    const parameters = { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" };
    const opening = requests.watch(parameters, unanswered.signal);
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
        bytes = sizeOf(chunks);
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
