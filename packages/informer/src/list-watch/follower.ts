import { ApiError, KubeError, type Status } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import { isOlder } from "../resource-version.ts";
import { decode, put, type Batch, type Batches, type OpenWatch } from "./open-watch.ts";
import type { ListWatchTuning } from "./options.ts";
import { isMethodNotAllowed } from "./recovery.ts";
import type { Requests } from "./requests.ts";
import { Snapshots } from "./snapshots.ts";

/** A watch that has lasted this long without an error is taken to be working. */
const SETTLE_MS = 250;
/** So many watches in a row that end before they have settled are a failure. */
const MAX_BRIEF_WATCHES = 4;

function namelessObject(): KubeError {
  return new KubeError("BAD_RESPONSE", "The server sent an object with no name.");
}

/** Knows our position in one resource's history, and moves it forward by lists and watches until something fails. */
export class Follower {
  /** Where to resume. Undefined when a snapshot is needed. */
  version: string | undefined;
  /** Failures since a watch last worked. */
  failures = 0;
  /** Snapshots since a watch last moved our position or came to its clean end. */
  fruitlessSnapshots = 0;
  readonly #snapshots: Snapshots;
  readonly #pollIntervalMs: number;
  readonly #signal: AbortSignal;
  /** When the server last showed that it has reached our version. */
  #confirmedAt = 0;

  constructor(tuning: ListWatchTuning, signal: AbortSignal) {
    this.#snapshots = new Snapshots(tuning, signal);
    this.#pollIntervalMs = tuning.pollIntervalMs ?? 10_000;
    this.#signal = signal;
  }

  /** Never returns. After it throws, call it again. Where there is no watch to be had, it lists at an interval. */
  async *follow(requests: Requests): Batches {
    if (this.version !== undefined) await this.#checkVersion(requests);
    for (let mayStream = requests.mayWatch; ; mayStream = false) {
      const watch = this.version === undefined ? yield* this.#snapshot(requests, mayStream) : undefined;
      try {
        if (!this.#whyNoWatch(requests)) yield* this.#keepWatching(requests, watch);
      } catch (error) {
        if (!isMethodNotAllowed(error)) throw error;
        yield [{ type: "polling", intervalMs: this.#pollIntervalMs, reason: "The server does not allow a watch." }];
      }
      this.version = undefined;
      this.failures = 0;
      this.fruitlessSnapshots = 0;
      await sleep(this.#pollIntervalMs, this.#signal);
    }
  }

  #whyNoWatch(requests: Requests): string | undefined {
    if (!requests.mayWatch) return "The server has no watch for this kind.";
    return this.version === undefined ? "The server's list has no resourceVersion to watch from." : undefined;
  }

  /** Gives the watch that a streaming list goes on as. */
  async *#snapshot(requests: Requests, mayStream: boolean): Batches<OpenWatch | undefined> {
    const hadNameless = this.#snapshots.hadNameless;
    const { resourceVersion, watch } = yield* this.#snapshots.take(requests, mayStream);
    let handedOver = false;
    try {
      // It may be a real object, damaged on its way. If it comes twice it is the server's, and no key could name it.
      if (this.#snapshots.hadNameless && !hadNameless) throw namelessObject();
      this.version = resourceVersion;
      this.fruitlessSnapshots++;
      this.#confirmedAt = performance.now();
      const batch: Batch = [{ type: "complete", resourceVersion }];
      const reason = this.#whyNoWatch(requests);
      if (reason) batch.push({ type: "polling", intervalMs: this.#pollIntervalMs, reason });
      yield batch;
      handedOver = true;
      return watch;
    } finally {
      if (!handedOver) watch?.stream.close();
    }
  }

  /** One watch after another, until one fails. */
  async *#keepWatching(requests: Requests, first: OpenWatch | undefined): Batches {
    for (let brief = 0, watch = first; ; watch = undefined) {
      watch ??= await requests.watch({ resourceVersion: this.version });
      const settled = yield* this.#watch(requests, watch);
      brief = settled ? 0 : brief + 1;
      if (brief >= MAX_BRIEF_WATCHES)
        throw new KubeError("CONNECTION_FAILED", `Cannot ${requests.action("watch")}: each watch is closed at once.`);
      if (!settled) await sleep(25 * 2 ** brief, this.#signal);
      if (performance.now() - this.#confirmedAt > requests.watchSeconds * 1000) await this.#checkVersion(requests);
    }
  }

  /** A watch from a version in the future is accepted and stays silent, so after a break or a long silence we ask. */
  async #checkVersion(requests: Requests): Promise<void> {
    if (isOlder(await requests.currentVersion(), this.version)) {
      throw new KubeError("GONE", "The server's resourceVersion went back, as it does when etcd is restored.");
    }
    this.#confirmedAt = performance.now();
  }

  /** Reads a watch to its clean end, and tells whether it settled. */
  async *#watch(requests: Requests, { stream, body, early = [] }: OpenWatch): Batches<boolean> {
    const openedAt = performance.now();
    const openedFrom = this.version;
    let settled = false;
    try {
      for (let events = early; ;) {
        const batch: Batch = [];
        let failure: KubeError | undefined;
        for (const { type, object } of events) {
          if (type === "ERROR") failure = new ApiError(requests.action("watch"), object as Status);
          else if (type !== "BOOKMARK" && !object.metadata?.name) failure = namelessObject();
          if (failure) break;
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
