import { KubeError, type Client, type KubeObject, type ResourceWrite, type Write } from "@kubeloom/client";
import { abortable } from "@kubeloom/client/internal";
import { joinKey } from "@kubeloom/indexer";
import type { Informer } from "../informer.ts";
import type { CheckedSelection } from "../list-watch/options.ts";
import type { OwnSettings } from "./settings.ts";
import { WriteConditions, type Shows } from "./write-condition.ts";

/** A live cache that has not shown a write after this long is not as live as it seems, and takes a new snapshot. */
const OVERDUE_MS = 60_000;
const OVERDUE_CHECK_MS = 5000;
/** Writes show in about the order that they were made, so a sweep ends after this many that have not. */
const MAX_MISSES = 32;

interface Pending {
  readonly key: string;
  /** The write to the same object before this one, which must show first. */
  before: Pending | undefined;
  shows: Shows;
  deadline: number;
  /** The informer's failure at the time of the write. */
  readonly earlierFailure: Error | undefined;
  readonly shown: PromiseWithResolvers<void>;
  isShown: boolean;
}

/** Our own writes that one informer does not show yet. No promise from here rejects unless its name says so. */
export class PendingWrites {
  readonly #informer: Informer<KubeObject, string>;
  readonly #conditions: WriteConditions;
  readonly #hasOwnKeys: boolean;
  readonly #relist: () => void;
  /** Oldest first. */
  readonly #pending = new Map<Write, Pending>();
  readonly #latestByKey = new Map<string, Pending>();
  #allShown: Promise<void> | undefined;
  /** Aborts when nothing is pending any more. */
  #tracking: AbortController | undefined;

  constructor(
    informer: Informer<KubeObject, string>,
    selection: CheckedSelection,
    settings: OwnSettings,
    relist: () => void,
  ) {
    this.#relist = relist;
    this.#informer = informer;
    this.#conditions = new WriteConditions(informer, selection, settings);
    this.#hasOwnKeys = settings.key !== undefined;
  }

  /** Resolves when the cache shows these writes, or without any, all so far. Undefined if it does already. */
  shown(writes?: readonly Write[]): Promise<unknown> | undefined {
    if (!writes || !this.#allShown) return this.#allShown;
    const waits = writes.flatMap((write) => this.#pending.get(write)?.shown.promise ?? []);
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** The same for the writes so far to the object under one key. */
  shownUnder(key: string): Promise<unknown> | undefined {
    return this.#hasOwnKeys ? this.#allShown : this.#latestByKey.get(key)?.shown.promise;
  }

  /** Waits for the writes so far, to one key or to all. Rejects with the informer's failure if it has one meanwhile. */
  async shownOrFailed(key: string | undefined, signal: AbortSignal | undefined): Promise<void> {
    const shown = key === undefined ? this.#allShown : this.shownUnder(key);
    if (!shown) return;
    const done = new AbortController();
    const failed = this.#informer.until(() => false, { signal: done.signal, failFast: true });
    await abortable(Promise.race([shown, failed]), signal).finally(() => done.abort());
  }

  note(write: ResourceWrite, writer: Client): void {
    const key = joinKey({ name: "", ...write.object.metadata });
    const before = this.#latestByKey.get(key);
    const shows = this.#conditions.of(write);
    if (!before && this.#informer.synced && shows?.()) return;

    const pending: Pending = {
      key,
      before,
      shows: shows ?? (() => false),
      deadline: performance.now() + OVERDUE_MS,
      earlierFailure: this.#informer.status.error,
      shown: Promise.withResolvers(),
      isShown: false,
    };
    this.#pending.set(write, pending);
    this.#latestByKey.set(key, pending);
    this.#allShown = (this.#allShown ?? Promise.resolve()).then(() => pending.shown.promise);
    this.#tracking ??= this.#track();
    if (!shows) void this.#askServer(write, writer, pending, this.#tracking.signal);
  }

  async #askServer(write: ResourceWrite, writer: Client, pending: Pending, signal: AbortSignal): Promise<void> {
    // With no answer there is nothing to wait for, and a wait that no event will end is the worse fault.
    pending.shows = await this.#conditions.fromServer(write, writer, signal).catch(() => () => true);
    this.#sweep();
  }

  /** Sweeps after each batch of changes, at each change of status, and on a timer for the deadlines. */
  #track(): AbortController {
    const tracking = new AbortController();
    const timer = setInterval(() => this.#sweep(), OVERDUE_CHECK_MS).unref();
    const unlisten = this.#informer.onStatus(() => this.#sweep());
    tracking.signal.addEventListener("abort", () => {
      clearInterval(timer);
      unlisten();
    });
    const sweepAndGoOn = (): boolean => {
      this.#sweep();
      return false;
    };
    queueMicrotask(() => void this.#informer.until(sweepAndGoOn, { signal: tracking.signal }).catch(() => {}));
    return tracking;
  }

  #sweep(): void {
    let misses = 0;
    for (const [write, pending] of this.#pending) {
      if (this.#isSettled(pending)) this.#settle(write, pending);
      else misses++;
      if (misses === MAX_MISSES) break;
    }
    const [oldest] = this.#pending.values();
    if (oldest) return this.#relistIfOverdue(oldest);
    this.#tracking?.abort();
    this.#tracking = undefined;
    this.#allShown = undefined;
  }

  #relistIfOverdue({ deadline }: Pending): void {
    if (this.#informer.status.state !== "live" || performance.now() < deadline) return;
    for (const pending of this.#pending.values()) {
      // A snapshot that begins after a write shows it.
      pending.shows = () => true;
      pending.deadline = Infinity;
    }
    this.#relist();
  }

  #isSettled({ before, shows, earlierFailure }: Pending): boolean {
    const { state, error } = this.#informer.status;
    if (state === "stopped") return true;
    // A first snapshot that has failed since the write begins again after it, and so will show it.
    if (!this.#informer.synced) return error instanceof KubeError && error !== earlierFailure;
    return (!before || before.isShown) && shows();
  }

  #settle(write: Write, pending: Pending): void {
    this.#pending.delete(write);
    if (this.#latestByKey.get(pending.key) === pending) this.#latestByKey.delete(pending.key);
    pending.before = undefined;
    pending.isShown = true;
    pending.shown.resolve();
  }
}
