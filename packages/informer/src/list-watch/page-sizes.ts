const FIRST = 500;
const FEWEST = 8;
const MOST = 10_000;
/** A page costs the server memory while it is sent, and must be sent within the server's time limit. */
const PAGE_BYTES = 16 << 20;
const PAGE_MS = 1000;

/** How many objects to ask for in each page of a list. Few large pages cost the server far less than many small ones. */
export class PageSizes {
  readonly #fixed: number | undefined;
  #least = FIRST;

  constructor(fixed: number | undefined) {
    this.#fixed = fixed;
  }

  get first(): number {
    return this.#fixed ?? this.#least;
  }

  /** The size that follows a page of `limit` objects. */
  after(limit: number, bytes: number, tookMs: number): number {
    const growth = Math.min(PAGE_BYTES / bytes, PAGE_MS / tookMs);
    return this.#fixed ?? Math.max(this.#least, Math.min(MOST, Math.floor(limit * growth)));
  }

  /** A page that broke off after a long time may have met the server's limit, and would meet it again. */
  failedAfter(tookMs: number): void {
    if (tookMs > PAGE_MS) this.#least = Math.max(FEWEST, Math.ceil(this.#least / 4));
  }

  /** The failures may have been an outage, which says nothing about sizes. */
  succeeded(): void {
    this.#least = FIRST;
  }
}
