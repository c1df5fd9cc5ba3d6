import { KubeError, type ErrorHandler } from "@kubeloom/client";
import { callSafely, messageOf, reportError } from "@kubeloom/client/internal";
import type { InformerStatus, Polling } from "./feed.ts";

/** A cache's status, and the telling of it and of errors to those who listen. */
export class StatusBoard {
  status: InformerStatus = Object.freeze({ state: "idle", since: new Date() });
  readonly #listeners = new Set<(status: InformerStatus) => void>();
  readonly #onError: ErrorHandler | undefined;
  readonly #describe: () => string;
  #lastLogged: string | undefined;

  constructor(describe: () => string, onError: ErrorHandler | undefined) {
    this.#describe = describe;
    this.#onError = onError;
  }

  set(state: InformerStatus["state"], error?: Error, polling?: Polling): void {
    const before = this.status;
    const isSame = state === before.state && error === before.error && polling?.reason === before.polling?.reason;
    if (isSame) return;
    const since = state === before.state ? before.since : new Date();
    if (state === "live") this.#lastLogged = undefined;
    this.publish({ state, since, ...(error && { error }), ...(polling && { polling }) }, error);
  }

  /** Takes a status as it is. `news` is an error that nobody has reported yet. */
  publish(status: InformerStatus, news?: Error): void {
    if (this.status.state === "stopped") return;
    this.status = Object.freeze(status);
    if (news) this.report(news);
    for (const listener of this.#listeners) {
      // A listener that changed the status has had the newer one told to all.
      if (this.status !== status) break;
      callSafely(listener, status, (cause) => this.report(new Error("A status listener threw.", { cause })));
    }
    if (status.state === "stopped") this.#listeners.clear();
  }

  listen(listener: (status: InformerStatus) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** `onError` hears of every error; stderr, of each that differs from the last. */
  report(error: Error): void {
    const text = messageOf(error);
    if (!this.#onError && text === this.#lastLogged) return;
    this.#lastLogged = text;
    reportError(this.#onError, error, this.#describe());
  }

  /** Why there is nothing to read. `signal` is that of a wait that was given up. */
  notSynced(signal?: AbortSignal): KubeError {
    const { state, error } = this.status;
    if (state === "stopped") return this.stopped();
    let why = signal ? "." : ". Await ready() first.";
    if (error) why = `: ${messageOf(error)}`;
    const cause: unknown = error ?? signal?.reason;
    return new KubeError("NOT_SYNCED", `The cache of ${this.#describe()} has not synced${why}`, { cause });
  }

  /** For a wait on a synced cache that was given up. */
  notMet(what: string, signal: AbortSignal | undefined): KubeError {
    const { state, error } = this.status;
    const cache = `The cache of ${this.#describe()} is ${state}${error ? `: ${messageOf(error)}` : "."}`;
    return new KubeError("NOT_MET", `Gave up waiting for ${what}. ${cache}`, { cause: error ?? signal?.reason });
  }

  stopped(): KubeError {
    return new KubeError("CLOSED", `The informer of ${this.#describe()} has stopped.`);
  }
}
