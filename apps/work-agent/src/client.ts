import { Client, sleep, type ByteStream, type ClientConfig, type RequestOptions } from "@kubeloom/client";
import { tokenBucket } from "@kubeloom/workqueue";

export interface RateLimit {
  readonly perSecond: number;
  readonly burst: number;
}

/** The agent's client. The server takes its user agent as the field manager. Clients scoped from it have no limit. */
export class AgentClient extends Client {
  readonly #waitMs: (() => number) | undefined;

  constructor(config: ClientConfig, limit: RateLimit | undefined) {
    super(config, { userAgent: "work-agent/kubeloom" });
    const bucket = limit && tokenBucket(limit);
    this.#waitMs = bucket && (() => bucket(1, undefined));
  }

  override async stream(path: string, options?: RequestOptions): Promise<ByteStream> {
    const waitMs = this.#waitMs?.();
    if (waitMs) await sleep(waitMs, options?.signal ?? this.closed);
    return super.stream(path, options);
  }
}
