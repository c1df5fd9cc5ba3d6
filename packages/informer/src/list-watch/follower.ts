import { ApiError, hasCode, KubeError, nextPageToken, sleep, timerMs } from "@kubeloom/client";
import type { ByteStream, KubeObject, QueryParameters, Status } from "@kubeloom/client";
import type { ObjectDecoder } from "../json/object-decoder.ts";
import { isOlder } from "../resource-version.ts";
import type { Change } from "../source.ts";
import { ListBody } from "./list-body.ts";
import type { ListWatchTuning } from "./options.ts";
import { isCacheStarting, isOverload } from "./recovery.ts";
import type { Requests } from "./requests.ts";
import { WatchBody, type WireEvent } from "./watch-body.ts";

/** A watch that has lasted this long without an error is taken to be working. */
const SETTLE_MS = 250;
/** So many watches in a row that end before they have settled are a failure. */
const MAX_BRIEF_WATCHES = 4;
/** A streaming list that brings less than this within its stall time is making no headway. */
const HEADWAY_BYTES = 32 << 10;
const STREAMING_BATCH_BYTES = 256 << 10;
const STREAMING_BATCH_MS = 10;

type Batch = Change<KubeObject>[];
type Batches<Result = void> = AsyncGenerator<Batch, Result, void>;

interface OpenWatch {
  readonly stream: ByteStream;
  readonly body: WatchBody;
  /** Events that came with the end of a streaming list. */
  readonly early: WireEvent[];
}

function decode<Item>(stream: ByteStream, body: { push(chunks: Buffer[]): Item[] }, chunks: Buffer[]): Item[] {
  const items = body.push(chunks);
  stream.free(chunks);
  return items;
}

function put(object: KubeObject): Change<KubeObject> {
  return { type: "put", object, frozen: true };
}

/** Knows our position in one resource's history, and moves it forward by lists and watches until something fails. */
export class Follower {
  /** Where to resume. Undefined when a snapshot is needed. */
  version: string | undefined;
  /** Failures since a watch last worked. */
  failures = 0;
  /** Snapshots since a watch last moved our position or came to its clean end. */
  fruitlessSnapshots = 0;
  readonly #decoder: ObjectDecoder;
  readonly #tuning: ListWatchTuning;
  readonly #signal: AbortSignal;
  /** When the server last showed that it has reached our version. */
  #confirmedAt = 0;

  constructor(decoder: ObjectDecoder, tuning: ListWatchTuning, signal: AbortSignal) {
    this.#decoder = decoder;
    this.#tuning = tuning;
    this.#signal = signal;
  }

  /** Never returns. After it throws, call it again. */
  async *follow(requests: Requests): Batches {
    if (this.version !== undefined) await this.#checkVersion(requests);
    let watch = this.version === undefined ? yield* this.#snapshot(requests) : undefined;
    for (let brief = 0; ; watch = undefined) {
      watch ??= await this.#open(requests, { resourceVersion: this.version });
      if (yield* this.#watch(requests, watch)) brief = 0;
      else if (++brief < MAX_BRIEF_WATCHES) await sleep(25 * 2 ** brief, this.#signal);
      else
        throw new KubeError("CONNECTION_FAILED", `Cannot ${requests.action("watch")}: each watch is closed at once.`);
      if (performance.now() - this.#confirmedAt > this.#watchSeconds * 1000) await this.#checkVersion(requests);
    }
  }

  /** A watch from a version in the future is accepted and stays silent, so after a break or a long silence we ask. */
  async #checkVersion(requests: Requests): Promise<void> {
    if (isOlder(await requests.currentVersion(), this.version)) {
      throw new KubeError("GONE", "The server's resourceVersion went back, as it does when etcd is restored.");
    }
    this.#confirmedAt = performance.now();
  }

  get #watchSeconds(): number {
    return this.#tuning.watchTimeoutSeconds ?? 120;
  }

  async #open(requests: Requests, parameters: QueryParameters, giveUp?: AbortSignal): Promise<OpenWatch> {
    const stream = await requests.watch(this.#watchSeconds, parameters, giveUp);
    return { stream, body: new WatchBody(this.#decoder), early: [] };
  }

  async *#snapshot(requests: Requests): Batches<OpenWatch | undefined> {
    if (this.#tuning.streamingList !== false && (await requests.hasPings())) {
      try {
        return yield* this.#streamingList(requests);
      } catch (error) {
        // Servers refuse streaming lists in many ways. If the cause is another, the paged list meets it too.
        if ((isOverload(error) && !isCacheStarting(error)) || hasCode(error, "TIMEOUT") || this.#signal.aborted)
          throw error;
      }
    }
    try {
      yield* this.#pagedList(requests, this.#tuning.pageSize ?? 500);
    } catch (error) {
      if (!hasCode(error, "GONE")) throw error;
      // The continue token expired. The one offered in its place would mix two snapshots.
      yield* this.#pagedList(requests, undefined);
    }
    return undefined;
  }

  async *#pagedList(requests: Requests, limit: number | undefined): Batches {
    yield [{ type: "begin" }];
    for (let token: string | undefined; ;) {
      const stream = await requests.list(limit, token);
      const body = new ListBody(this.#decoder);
      try {
        for (let chunks; (chunks = await stream.read({ minBytes: body.wantedBytes }));)
          yield decode(stream, body, chunks).map(put);
      } finally {
        stream.close();
      }
      yield body.finish().map(put);
      token = nextPageToken(body.metadata?.continue, token);
      if (!token) return yield [this.#complete(body.metadata?.resourceVersion)];
    }
  }

  #complete(resourceVersion: string | undefined): Change<KubeObject> {
    if (!resourceVersion)
      throw new KubeError("BAD_RESPONSE", "The server's list has no resourceVersion to watch from.");
    this.version = resourceVersion;
    this.fruitlessSnapshots++;
    this.#confirmedAt = performance.now();
    return { type: "complete", resourceVersion };
  }

  async *#streamingList(requests: Requests): Batches<OpenWatch> {
    const unfinished = new KubeError("BAD_RESPONSE", "The streaming list did not end its first part.");
    const stallMs = this.#tuning.streamingStallMs ?? 5000;
    const unanswered = new AbortController();
    const timer = setTimeout(() => unanswered.abort(unfinished), timerMs(stallMs));
    const parameters = { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan" };
    const opening = this.#open(requests, parameters, unanswered.signal);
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
        const batch: Batch = [];
        for (const { type, object } of events) {
          if (type === "ADDED") {
            batch.push(put(object));
          } else if (type === "BOOKMARK" && object.metadata?.annotations?.["k8s.io/initial-events-end"] === "true") {
            const early = events.slice(events.findIndex((event) => event.object === object) + 1);
            yield [...batch, this.#complete(object.metadata.resourceVersion)];
            handedOver = true;
            return { stream, body, early };
          } else if (type !== "BOOKMARK") {
            throw type === "ERROR" ? new ApiError(requests.action("watch"), object as Status) : unfinished;
          }
        }
        if (batch.length > 0) yield batch;
      }
      throw unfinished;
    } finally {
      if (!handedOver) stream.close();
    }
  }

  /** Reads a watch to its clean end, and tells whether it settled. */
  async *#watch(requests: Requests, { stream, body, early }: OpenWatch): Batches<boolean> {
    const [openedAt, openedFrom] = [performance.now(), this.version];
    let settled = false;
    try {
      for (let events = early; ;) {
        const batch: Batch = [];
        let failure: ApiError | undefined;
        for (const { type, object } of events) {
          if (type === "ERROR") {
            failure = new ApiError(requests.action("watch"), object as Status);
            break;
          }
          if (type === "ADDED" || type === "MODIFIED") batch.push(put(object));
          else if (type === "DELETED") batch.push({ type: "remove", object, frozen: true });
          this.version = object.metadata?.resourceVersion || this.version;
        }
        const delivered = batch.length > 0 && this.version !== openedFrom;
        if (!settled && !failure && (delivered || performance.now() - openedAt >= SETTLE_MS)) {
          settled = true;
          this.failures = 0;
          batch.push({ type: "resumed" });
        }
        if (batch.length > 0) yield batch;
        if (failure) throw failure;
        if (this.version !== openedFrom) this.fruitlessSnapshots = 0;
        const chunks = await stream.read({ maxWaitMs: settled ? undefined : SETTLE_MS + 5 });
        if (!chunks && settled) this.fruitlessSnapshots = 0;
        if (!chunks) return settled;
        events = decode(stream, body, chunks);
        if (events.length > 0) this.#confirmedAt = performance.now();
      }
    } finally {
      stream.close();
    }
  }
}
