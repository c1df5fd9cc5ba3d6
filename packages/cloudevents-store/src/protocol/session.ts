import { hasCode, KubeError, type ErrorHandler } from "@kubeloom/client";
import { abortable, keepTrying, messageOf, onAbort, reportError, withAnySignal } from "@kubeloom/client/internal";
import { exponentialBackoff, WorkQueue } from "@kubeloom/workqueue";
import type { Connection, Endpoint, Listener, Transport } from "../transports/transport.ts";
import { openEnvelope, DropError, RESYNC_REQUEST } from "./event.ts";
import type { Attributes, CloudEvent, DropReason, Envelope } from "./event.ts";
import { ResyncTimer } from "./resync-timer.ts";

const SENDERS = 32;
/** A connection that ends sooner than this does not reset the back-off. */
const STABLE_MS = 5000;

/** An event that was not acted on. It holds none of the event's data. */
export interface Drop {
  readonly reason: DropReason;
  readonly message: string;
  readonly type?: string | undefined;
  readonly sender?: string | undefined;
  readonly cluster?: string | undefined;
  readonly resourceId?: string | undefined;
}

export interface LinkStatus {
  readonly state: "connecting" | "connected" | "stopped";
  /** Why it is not connected. */
  readonly error?: Error | undefined;
  /** When this state began. */
  readonly since: Date;
}

export interface LinkOptions {
  /** The longest time between resyncs, which repair what the broker lost. The default is 5 minutes. */
  readonly resyncMs?: number | undefined;
  /** Hears of each dropped event. The default writes to stderr all but duplicate and stale ones. */
  readonly onDrop?: ((drop: Drop) => void) | undefined;
  /** Hears of failures to connect, send or save. All are retried. The default writes each new one to stderr. */
  readonly onError?: ErrorHandler | undefined;
  readonly onStatus?: ((status: LinkStatus) => void) | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** What differs between the two ends. The handlers throw to drop an event. */
export interface Role {
  readonly dataType: string;
  receive(event: Envelope): void;
  answerResync(event: Envelope): void;
  /** Left out by an end that asks for no resync. */
  readonly resyncRequests?: ((justConnected: boolean) => CloudEvent[]) | undefined;
  /** Sends what is due for an id, as it is by now. */
  deliver(id: string, send: (event: CloudEvent) => Promise<void>): Promise<void>;
  linkChanged(error: Error | undefined): void;
}

/** A good event could not be stored. That is a failure of ours, and no drop. */
export class SaveFailure extends Error {}

/** The outbox's key for this end's resync requests. */
const RESYNC = Symbol("resync");

/** An agent is sent specs and is asked for statuses. A source is sent statuses and is asked for specs. */
function addresseeOf({ part, action }: Envelope): Endpoint["role"] {
  if (action === RESYNC_REQUEST) return part === "status" ? "agent" : "source";
  return part === "spec" ? "agent" : "source";
}

function asDropError(error: unknown): DropError {
  if (error instanceof DropError) return error;
  return new DropError(hasCode(error, "LIMIT_EXCEEDED") ? "oversized" : "malformed", messageOf(error));
}

/** Keeps one end connected, sorts what comes in, and sends what is due. */
export class Session {
  status: LinkStatus = { state: "connecting", since: new Date() };
  readonly resyncMs: number;
  /** Resolves once it has stopped. */
  readonly ended: Promise<void>;
  readonly #transport: Transport;
  readonly #endpoint: Endpoint;
  readonly #role: Role;
  readonly #options: LinkOptions;
  readonly #signal: AbortSignal;
  /** Ids, not events: so it stays bounded while the link is down, and only the latest state is sent. */
  readonly #outbox: WorkQueue<string | typeof RESYNC>;
  #connected = Promise.withResolvers<void>();
  #timer: ResyncTimer | undefined;
  #justConnected = false;
  #lastLogged: string | undefined;

  /** It starts in the next microtask, and stops when the signal aborts. */
  constructor(transport: Transport, endpoint: Endpoint, role: Role, options: LinkOptions, signal: AbortSignal) {
    this.resyncMs = options.resyncMs ?? 300_000;
    if (!(this.resyncMs > 0)) throw new RangeError("resyncMs must be above 0.");
    transport.check?.(endpoint);
    this.#transport = transport;
    this.#endpoint = endpoint;
    this.#role = role;
    this.#options = options;
    this.#signal = signal;
    this.#outbox = new WorkQueue<string | typeof RESYNC>({
      rateLimiter: exponentialBackoff({ baseMs: 100, maxMs: 60_000 }),
      onError: (error) => this.#report(error),
      signal,
    });
    this.ended = Promise.resolve().then(() => this.#run());
  }

  send(id: string, delayMs = 0): void {
    this.#outbox.add(id, { delayMs });
  }

  resync(): void {
    this.#outbox.add(RESYNC, { priority: 1 });
  }

  /** Resolves when it is connected and nothing is due. If aborted, rejects with why it is not. */
  async flush(signal?: AbortSignal): Promise<void> {
    try {
      await withAnySignal([signal, this.#signal], async (either) => {
        // The link may be lost again while the outbox empties.
        do {
          await abortable(this.#connected.promise, either);
          await abortable(this.#outbox.idle(), either);
        } while (this.status.state !== "connected");
        either.throwIfAborted();
      });
    } catch (cause) {
      if (this.#signal.aborted) throw new KubeError("CLOSED", "The link has been stopped.", { cause });
      throw this.status.error ?? cause;
    }
  }

  async #run(): Promise<void> {
    await keepTrying(
      async ({ progressed }) => {
        const startedAt = performance.now();
        try {
          await this.#serve();
        } finally {
          if (performance.now() - startedAt > STABLE_MS) progressed();
        }
      },
      {
        signal: this.#signal,
        onFailure: (error) => {
          this.#setStatus("connecting", error);
          this.#report(error);
        },
      },
    );
    this.#setStatus("stopped");
  }

  /** Runs one connection to its end, and rejects with the cause. */
  async #serve(): Promise<never> {
    const over = new AbortController();
    const unlisten = onAbort(this.#signal, () => over.abort());
    const listener: Listener = {
      event: (event) => this.#receive(event),
      refused: (error, attributes) => this.#drop(error, attributes),
    };
    let sending;
    try {
      const connection = await this.#transport.connect(this.#endpoint, listener, over.signal);
      if (this.#role.resyncRequests && !over.signal.aborted) {
        this.#timer = new ResyncTimer(() => this.resync(), this.resyncMs);
        this.#justConnected = true;
        this.resync();
      }
      sending = this.#outbox.run((key) => this.#send(key, connection), { concurrency: SENDERS, signal: over.signal });
      if (!over.signal.aborted) this.#setStatus("connected");
      throw await connection.closed;
    } finally {
      unlisten();
      over.abort();
      this.#timer?.stop();
      this.#timer = undefined;
      await sending;
    }
  }

  async #send(key: string | typeof RESYNC, connection: Connection): Promise<void> {
    const send = (event: CloudEvent): Promise<void> =>
      connection.send(event).catch((error: unknown) => {
        if (!(error instanceof DropError)) throw error;
        this.#drop(error, event.attributes);
      });
    if (key !== RESYNC) return this.#role.deliver(key, send);
    await Promise.all(this.#role.resyncRequests?.(this.#justConnected).map(send) ?? []);
    this.#justConnected = false;
  }

  #receive(event: CloudEvent): void {
    if (this.#signal.aborted) return;
    try {
      const envelope = openEnvelope(event);
      if (envelope.dataType !== this.#role.dataType)
        throw new DropError("misaddressed", "It is about another type of resource.");
      if (addresseeOf(envelope) !== this.#endpoint.role)
        throw new DropError("misaddressed", "It is for the other end.");
      if (envelope.action === RESYNC_REQUEST) return this.#role.answerResync(envelope);
      this.#role.receive(envelope);
      this.#timer?.count();
    } catch (error) {
      if (error instanceof SaveFailure) this.#report(error);
      else this.#drop(asDropError(error), event.attributes);
    }
  }

  #drop({ reason, message }: DropError, attributes: Attributes = {}): void {
    const { type, source: sender, clustername: cluster, resourceid: resourceId } = attributes;
    const drop = { reason, message, type, sender, cluster, resourceId };
    if (this.#options.onDrop) this.#call(this.#options.onDrop, drop);
    else if (reason !== "duplicate" && reason !== "stale") this.#log(`dropped an event: ${JSON.stringify(drop)}`);
  }

  #report(thrown: unknown): void {
    const { role, id } = this.#endpoint;
    const error = thrown instanceof Error ? thrown : new Error(String(thrown));
    if (this.#options.onError) reportError(this.#options.onError, error, `${role} ${id}`);
    else this.#log(messageOf(error));
  }

  #setStatus(state: LinkStatus["state"], error?: Error): void {
    const before = this.status;
    this.status = { state, error, since: state === before.state ? before.since : new Date() };
    if (state === "connected") {
      this.#connected.resolve();
      this.#lastLogged = undefined;
    } else if (before.state === "connected") {
      this.#connected = Promise.withResolvers();
    }
    if (state === "stopped") return;
    this.#role.linkChanged(error);
    if (this.#options.onStatus) this.#call(this.#options.onStatus, this.status);
  }

  #call<V>(callback: (value: V) => void, value: V): void {
    try {
      callback(value);
    } catch (error) {
      this.#log(`a callback threw: ${messageOf(error)}`);
    }
  }

  #log(text: string): void {
    if (text === this.#lastLogged) return;
    this.#lastLogged = text;
    console.error("kubeloom: %s: %s", this.#endpoint.id, text);
  }
}
