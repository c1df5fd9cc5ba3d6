import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { hasCode, pathSegment, retryOnConflict, type Client } from "@kubeloom/client";
import { onAbort, sleep } from "@kubeloom/client/internal";
import { checkNamespace } from "@kubeloom/indexer/internal";
import { createInformer } from "@kubeloom/informer";
import { errorsToStderr, type Logger } from "../logger.ts";
import { LEASE, LeaseLock } from "./lease-lock.ts";

/** How often a candidate looks when it may not watch the Lease. */
const POLL_MS = 700;

export interface LeaderOptions {
  /** The Lease's name. */
  readonly name: string;
  /** The default is the client's. */
  readonly namespace?: string | undefined;
  /** No other candidate may have the same. The default is the host name and a random suffix. */
  readonly identity?: string | undefined;
  /** How long others wait after the last renewal that they saw. The default is 15 s. */
  readonly leaseDurationMs?: number | undefined;
  /** How long the leader goes on without a renewal. The default is 10 s. */
  readonly renewDeadlineMs?: number | undefined;
  /** The time between renewals. The default is 2 s. */
  readonly retryPeriodMs?: number | undefined;
  readonly logger?: Logger | undefined;
  /** Hears of each renewal that failed at first. */
  readonly onSlowRenewal?: (() => void) | undefined;
  /** Hears of each try for the Lease while waiting to lead: with its failure, or with none if the Lease could be read. */
  readonly onContend?: ((failure: unknown) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** One candidate's timing: when to try for the lease, when to renew it, and when it must count as lost. */
export class Election {
  readonly #client: Client;
  readonly #lock: LeaseLock;
  readonly #lease: { readonly namespace: string; readonly name: string };
  readonly #deadlineMs: number;
  readonly #retryMs: number;
  readonly #logger: Logger;
  readonly #onContend: LeaderOptions["onContend"];
  /** When the last successful write was sent. No other candidate can have seen it earlier. */
  #renewedAt = 0;

  constructor(client: Client, options: LeaderOptions) {
    const { name, namespace = client.namespace, identity = `${hostname()}_${randomUUID()}` } = options;
    const { leaseDurationMs = 15_000, renewDeadlineMs = 10_000, retryPeriodMs = 2000 } = options;
    pathSegment(name, "Lease name");
    checkNamespace(namespace);
    if (!identity) throw new TypeError("`identity` must not be empty. Leave it out to get a unique one.");
    if (!(leaseDurationMs > renewDeadlineMs && renewDeadlineMs > 1.2 * retryPeriodMs && retryPeriodMs > 0)) {
      throw new RangeError("Leader election needs leaseDurationMs > renewDeadlineMs > 1.2 × retryPeriodMs > 0.");
    }
    this.#client = client;
    this.#lease = { namespace, name };
    this.#lock = new LeaseLock(client, this.#lease, identity, leaseDurationMs);
    this.#lock.onSlowRenewal = options.onSlowRenewal;
    this.#deadlineMs = renewDeadlineMs;
    this.#retryMs = retryPeriodMs;
    this.#logger = options.logger ?? errorsToStderr;
    this.#onContend = options.onContend;
  }

  #requestLimit(): AbortSignal {
    return AbortSignal.timeout(Math.max(1000, Math.ceil(this.#deadlineMs / 2)));
  }

  async #tryHold(signal: AbortSignal): Promise<boolean> {
    // A credential plugin may take longer than a request is given.
    await this.#client.authenticate({ signal });
    const sentAt = performance.now();
    const held = await this.#lock.tryHold(AbortSignal.any([signal, this.#requestLimit()]));
    if (held) this.#renewedAt = sentAt;
    return held;
  }

  /** Returns when the lease is ours, or the signal has aborted. */
  async acquire(signal: AbortSignal): Promise<void> {
    if (signal.aborted) return;
    this.#client.closed.throwIfAborted();
    const { namespace, name } = this.#lease;
    this.#logger.info(this.#lease, "Waiting to lead");
    const watch = createInformer(this.#client, LEASE, {
      namespace,
      fieldSelector: { "metadata.name": name },
      signal,
      onError() {},
    });
    let nap = new AbortController();
    watch.subscribe(({ object }) => {
      if (!object.spec?.holderIdentity) nap.abort();
    });
    const unlisten = onAbort(signal, () => nap.abort());
    let lastFailure;
    try {
      while (!signal.aborted) {
        nap = new AbortController();
        let waitMs = this.#retryMs * (1 + Math.random() * 0.2);
        try {
          const isLeader = await this.#tryHold(signal);
          this.#onContend?.(undefined);
          if (isLeader) return this.#logger.info(this.#lease, "Leading");
          waitMs = Math.min(
            waitMs,
            Math.max(this.#lock.remainingMs, 20),
            watch.status.state === "live" ? Infinity : POLL_MS,
          );
        } catch (err) {
          if (hasCode(err, "CLOSED")) throw err;
          if (!signal.aborted) this.#onContend?.(err);
          if (!signal.aborted && String(err) !== lastFailure)
            this.#logger.error({ ...this.#lease, err }, "Cannot contend for the Lease");
          lastFailure = String(err);
        }
        await sleep(waitMs, nap.signal).catch(() => {});
      }
    } finally {
      unlisten();
      await watch.stop();
    }
  }

  get overdue(): boolean {
    return performance.now() >= this.#renewedAt + this.#deadlineMs;
  }

  /** Renews until the signal aborts. Calls `lose` if another takes the lease or the deadline passes. */
  async keep(signal: AbortSignal, lose: (why: string, cause?: unknown) => void): Promise<void> {
    let failure: unknown;
    let timer: NodeJS.Timeout | undefined;
    const arm = (): void => {
      clearTimeout(timer);
      timer = setTimeout(
        () => lose("it could not be renewed in time", failure),
        this.#renewedAt + this.#deadlineMs - performance.now(),
      );
    };
    arm();
    while (!signal.aborted) {
      try {
        await sleep(this.#retryMs, signal);
        const isHeld = await this.#tryHold(signal);
        failure = undefined;
        if (isHeld) arm();
        else lose("another candidate holds it");
      } catch (error) {
        failure = error;
      }
    }
    clearTimeout(timer);
  }

  async release(): Promise<void> {
    if (!this.#lock.mayHold) return;
    const signal = this.#requestLimit();
    await retryOnConflict(() => this.#lock.release(signal), { signal }).catch((err: unknown) =>
      this.#logger.error({ ...this.#lease, err }, "Could not release the Lease; it will run out"),
    );
  }
}
