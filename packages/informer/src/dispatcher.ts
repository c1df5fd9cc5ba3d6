import { TimeSlice } from "@kubeloom/workqueue/internal";

interface Steppable {
  step(): boolean;
}

/** Runs the subscriptions that have events waiting, in slices that leave room for the event loop. */
export class Dispatcher {
  readonly #awake = new Set<Steppable>();
  readonly #slice = new TimeSlice();
  readonly #onIdle: () => void;
  /** Resolves when no subscription can go on. Undefined if that is so now. */
  busy: Promise<void> | undefined;

  constructor(onIdle: () => void) {
    this.#onIdle = onIdle;
  }

  wake(subscription: Steppable): void {
    this.#awake.add(subscription);
    this.busy ??= this.#run();
  }

  async #run(): Promise<void> {
    // Whoever woke us finishes first: no subscriber sees a batch half applied, or runs inside subscribe().
    await Promise.resolve();
    for (const subscription of this.#awake) {
      do {
        for (let turn = this.#slice.owed(); turn; turn = this.#slice.owed()) await turn;
      } while (subscription.step());
      this.#awake.delete(subscription);
    }
    this.busy = undefined;
    this.#onIdle();
  }
}
