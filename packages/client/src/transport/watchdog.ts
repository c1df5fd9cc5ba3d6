import { timerMs } from "@kubeloom/workqueue/internal";

const TICKS = 7;

/**
 * Notices silence. It counts timer ticks rather than time, and the event loop polls its sockets between any two, so a
 * blocked loop is never taken for a silent peer. It fires after 6/7 to 7/7 of the limit, and keeps no process alive.
 */
export class Watchdog {
  readonly #timer: NodeJS.Timeout;
  #ticks = 0;

  constructor(limitMs: number, onSilence: () => void, onHalfway?: () => void) {
    this.#timer = setInterval(
      () => {
        this.#ticks++;
        if (this.#ticks === Math.floor(TICKS / 2)) onHalfway?.();
        if (this.#ticks === TICKS) onSilence();
      },
      timerMs(limitMs) / TICKS,
    ).unref();
  }

  feed(): void {
    this.#ticks = 0;
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}
