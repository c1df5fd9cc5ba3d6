import { randomBytes } from "node:crypto";
import {
  ApiError,
  hasCode,
  typeOf,
  type Client,
  type KubeObject,
  type Resource,
  type Unstructured,
} from "@kubeloom/client";
import { sleep, stopOnAbort } from "@kubeloom/client/internal";
import { exponentialBackoff } from "@kubeloom/workqueue";
import { errorsToStderr, type Logger } from "../logger.ts";
import { timestamp } from "./conditions.ts";

const BURST = 25;
const REFILL_MS = 300_000;
const MAX_OBJECTS = 4096;
const MAX_WAITING = 1000;
const MAX_MESSAGE = 1024;
/** As in client-go: twelve tries, over nearly two minutes. */
const MAX_TRIES = 12;
const retryWaitMs = exponentialBackoff({ baseMs: 500, maxMs: 15_000 });

export interface EventRecorderOptions {
  /** Shown as the event's source. */
  readonly component: string;
  readonly logger?: Logger | undefined;
  /** Stops the recorder. */
  readonly signal?: AbortSignal | undefined;
}

interface Series {
  readonly name: string;
  readonly firstTimestamp: string;
  count: number;
  stored: boolean;
}

interface History {
  tokens: number;
  countedAt: number;
  /** By type, reason and message. Each takes a token to begin, and the oldest go. */
  readonly series: Map<string, Series>;
}

/** Whether another try could go better. The server's verdict on the event itself would be the same. */
function isPassing(error: unknown): boolean {
  if (error instanceof ApiError) return error.statusCode === 429 || error.statusCode >= 500;
  return hasCode(error, "CONNECTION_FAILED", "TIMEOUT", "BAD_RESPONSE", "CREDENTIALS_FAILED");
}

function remember<V>(map: Map<string, V>, key: string, value: V, limit: number): void {
  map.delete(key);
  map.set(key, value);
  if (map.size > limit) map.delete(map.keys().next().value!);
}

/**
 * Writes Kubernetes Events in the background. A repeat raises the count of the first. Each object gets 25 writes of
 * each type, then one more every five minutes; the rest are dropped. While the server cannot be reached, events wait.
 */
export class EventRecorder implements AsyncDisposable {
  readonly #events: Resource<Unstructured>;
  readonly #options: EventRecorderOptions;
  readonly #histories = new Map<string, History>();
  readonly #stopping = new AbortController();
  #sending = Promise.resolve();
  #waiting = 0;

  constructor(client: Client, options: EventRecorderOptions) {
    this.#events = client.resource({ apiVersion: "v1", kind: "Event", resource: "events", namespaced: true });
    this.#options = options;
    for (const signal of [options.signal, client.closed]) stopOnAbort(signal, this.#stopping.signal, () => this.stop());
  }

  normal(about: KubeObject, reason: string, message: string): void {
    this.#record(about, "Normal", reason, message);
  }

  warning(about: KubeObject, reason: string, message: string): void {
    this.#record(about, "Warning", reason, message);
  }

  #record(about: KubeObject, type: string, reason: string, fullMessage: string): void {
    const { name = "", namespace, uid } = about.metadata ?? {};
    const message = fullMessage.slice(0, MAX_MESSAGE).toWellFormed();
    const now = performance.now();
    const subject = JSON.stringify([typeOf(about).kind, namespace, name, uid, type]);
    const history = this.#histories.get(subject) ?? {
      tokens: BURST,
      countedAt: now,
      series: new Map<string, Series>(),
    };
    remember(this.#histories, subject, history, MAX_OBJECTS);
    history.tokens = Math.min(BURST, history.tokens + (now - history.countedAt) / REFILL_MS);
    history.countedAt = now;

    const prefix =
      name
        .toLowerCase()
        .replaceAll(/[^a-z0-9]+/g, "-")
        .slice(0, 200)
        .replaceAll(/^-|-$/g, "") || "object";
    const series = history.series.get(`${reason} ${message}`) ?? {
      name: `${prefix}.${randomBytes(8).toString("hex")}`,
      firstTimestamp: timestamp(),
      count: 0,
      stored: false,
    };
    series.count++;
    if (history.tokens < 1 || this.#waiting >= MAX_WAITING) return;
    history.tokens--;
    remember(history.series, `${reason} ${message}`, series, BURST);

    const { component, logger = errorsToStderr } = this.#options;
    const event = {
      metadata: { name: series.name, namespace: namespace ?? "default" },
      involvedObject: { ...typeOf(about), namespace, name, uid },
      source: { component },
      reportingComponent: component,
      firstTimestamp: series.firstTimestamp,
      type,
      reason,
      message,
    };
    this.#waiting++;
    this.#sending = this.#sending
      .then(() => this.#deliver(event, series))
      .catch((err: unknown) => {
        if (!this.#stopping.signal.aborted) logger.error({ reason, name, namespace, err }, "Could not record an event");
      })
      .finally(() => this.#waiting--);
  }

  async #deliver(event: Unstructured, series: Series): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#send(event, series);
      } catch (error) {
        if (tries === MAX_TRIES || !isPassing(error)) throw error;
        // The jitter keeps replicas from returning in step after an outage.
        await sleep(retryWaitMs(tries, undefined) * (0.75 + Math.random() / 2), this.#stopping.signal);
      }
    }
  }

  async #send(event: Unstructured, series: Series): Promise<void> {
    const { signal } = this.#stopping;
    const latest = { count: series.count, lastTimestamp: timestamp() };
    try {
      if (series.stored) {
        await this.#events.patch(event, latest, { signal });
        return;
      }
    } catch (error) {
      // Events expire.
      if (!hasCode(error, "NOT_FOUND")) throw error;
    }
    await this.#events.create({ ...event, ...latest }, { signal }).catch((error: unknown) => {
      // An earlier try went through, and its answer was lost.
      if (!hasCode(error, "ALREADY_EXISTS")) throw error;
    });
    series.stored = true;
  }

  /** Resolves when all that was recorded so far has been sent, or has failed. */
  flush(): Promise<void> {
    return this.#sending;
  }

  /** Drops what has not been sent. */
  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#sending;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
