import type { KubeObject, Write } from "@kubeloom/client";
import type { WriteObserver } from "@kubeloom/client/internal";
import type { InformerEvent } from "@kubeloom/informer";

/** Past this many events during one run, the key is simply run again. */
const MAX_DEFERRED = 10_000;

type Event = InformerEvent<KubeObject>;

/** One reconcile in progress. An event can overtake the answer to the write that caused it, so events wait for its end. */
export class Run implements WriteObserver {
  #writes: Write[] = [];
  #deferred: Event[] = [];
  #ended = false;

  onWrite(write: Write): void {
    // Work that the reconciler left running is no part of it.
    if (!this.#ended) this.#writes.push(write);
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
