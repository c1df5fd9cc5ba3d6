import { setImmediate as nextTurn } from "node:timers/promises";
import type { KubeObject, Write } from "@kubeloom/client";
import { abortable, type WriteObserver } from "@kubeloom/client/internal";
import type { InformerEvent } from "@kubeloom/informer";

/** Past this many events during one run, the key is simply run again. */
const MAX_DEFERRED = 10_000;

const MAX_LINGER_MS = 5000;

type Event = InformerEvent<KubeObject>;

/** One reconcile in progress. An event can overtake the answer to the write that caused it, so events wait for its end. */
export class Run implements WriteObserver {
  #writes: Write[] = [];
  #deferred: Event[] = [];
  readonly #requests = new Set<Promise<unknown>>();
  #ended = false;

  onWrite(write: Write): void {
    // Work that the reconciler left running is no part of it.
    if (!this.#ended) this.#writes.push(write);
  }

  onRequest(answer: Promise<unknown>): void {
    if (this.#ended) return;
    const done = (): void => void this.#requests.delete(answer);
    this.#requests.add(answer);
    answer.then(done, done);
  }

  /** Waits, within a limit, for the requests that outlive the reconciler, as the siblings in a `Promise.all` do. */
  async linger(signal: AbortSignal): Promise<void> {
    let limit: AbortSignal | undefined;
    // In a turn, what follows an answer has made its own request.
    await nextTurn();
    while (this.#requests.size > 0 && !limit?.aborted) {
      limit ??= AbortSignal.any([signal, AbortSignal.timeout(MAX_LINGER_MS)]);
      await abortable(Promise.allSettled(this.#requests), limit).catch(() => {});
      await nextTurn();
    }
  }

  /** False if there is no room for the event. */
  defer(event: Event): boolean {
    if (this.#deferred.length >= MAX_DEFERRED) return false;
    this.#deferred.push(event);
    return true;
  }

  /** Lets go of all that it holds, since a timer or socket that the reconciler made keeps the run alive. */
  end(): { readonly writes: readonly Write[]; readonly events: readonly Event[] } {
    const result = { writes: this.#writes, events: this.#deferred };
    this.#ended = true;
    this.#writes = [];
    this.#deferred = [];
    return result;
  }
}
