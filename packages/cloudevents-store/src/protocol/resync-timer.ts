import { timerMs } from "@kubeloom/client/internal";

const FIRST_REPEAT_MS = 15_000;
const WINDOW_MS = 250;
/** A flood lasts for as long as each window has at least this many events. */
const FLOOD_RATE = 50;
/** Half of what Mosquitto queues for a client by default, before it drops messages and tells nobody. */
const FLOOD_SIZE = 500;

/**
 * Decides when to ask for a resync again on one connection. A broker keeps nothing for a peer that is away, and drops
 * what a slow one cannot take. So it asks soon after connecting, when peers may still be on their way back; then less
 * and less often; and after each flood of events.
 */
export class ResyncTimer {
  readonly #resync: () => void;
  #repeat: NodeJS.Timeout | undefined;
  #window: NodeJS.Timeout | undefined;
  #inWindow = 0;
  #inFlood = 0;

  constructor(resync: () => void, longestMs: number) {
    this.#resync = resync;
    const repeatAfter = (ms: number): void => {
      const jittered = timerMs(Math.min(ms, longestMs)) * (1 - Math.random() / 5);
      this.#repeat = setTimeout(() => {
        repeatAfter(ms * 4);
        resync();
      }, jittered);
    };
    repeatAfter(FIRST_REPEAT_MS);
  }

  /** An event came that held something new. */
  count(): void {
    this.#inWindow++;
    this.#window ??= setInterval(() => this.#endWindow(), WINDOW_MS);
  }

  #endWindow(): void {
    const floodGoesOn = this.#inWindow >= FLOOD_RATE;
    this.#inFlood += this.#inWindow;
    this.#inWindow = 0;
    if (floodGoesOn) return;
    if (this.#inFlood >= FLOOD_SIZE) this.#resync();
    this.#inFlood = 0;
    clearInterval(this.#window);
    this.#window = undefined;
  }

  stop(): void {
    clearTimeout(this.#repeat);
    clearInterval(this.#window);
  }
}
