import {
  KubeError,
  type Client,
  type ErrorHandler,
  type Kind,
  type KubeObject,
  type Unstructured,
} from "@kubeloom/client";
import { onAbort, stopOnAbort } from "@kubeloom/client/internal";
import { Informer } from "@kubeloom/informer";
import type {
  Cache,
  InformerEvent,
  InformerStatus,
  ReadyOptions,
  Source,
  SubscribeOptions,
  Subscriber,
  Subscription,
} from "@kubeloom/informer";
import type { Crd } from "@kubeloom/schema";
import { ServedResources } from "./served-resources.ts";
import { checkApiVersion, crdSource, type CrdApiVersion, type CrdSourceOptions } from "./source.ts";
import { whileServed, type ServedWork, type WhileServedOptions } from "./while-served.ts";

export interface CrdControllerOptions extends CrdSourceOptions {
  /** The version to read through, for as long as the server serves it. The default is the best in discovery. */
  readonly version?: CrdApiVersion | undefined;
  /** Hears of every failure, of the server and of your callbacks. The default writes to stderr. */
  readonly onError?: ErrorHandler | undefined;
  /** Closes the controller. */
  readonly signal?: AbortSignal | undefined;
}

/** Follows a cluster's CRDs, as v1 objects whichever version the server speaks. It makes no request before `run()`. */
export class CrdController implements AsyncDisposable {
  declare readonly "~object"?: Crd;
  /** The resources that the CRDs serve. */
  readonly served: ServedResources;

  readonly #client: Client;
  readonly #options: CrdControllerOptions;
  readonly #informer: Informer<Crd>;
  /** The way to end each run, in order. The first is the one in progress. */
  readonly #runs: (() => void)[] = [];
  #version: CrdApiVersion | undefined;
  #source: Source<Crd>;

  constructor(client: Client, options: CrdControllerOptions = {}) {
    this.#client = client;
    this.#options = options;
    if (options.version !== undefined) checkApiVersion(options.version);
    this.#version = options.version;
    this.#source = this.#newSource();
    this.#informer = new Informer<Crd>(undefined, { onError: options.onError });
    this.served = new ServedResources(this.#informer);

    const closed = new AbortController();
    this.#informer.onStatus(({ state }) => {
      if (state !== "stopped") return;
      closed.abort();
      this.stop();
    });
    stopOnAbort(options.signal, closed.signal, () => this.close());
    stopOnAbort(client.closed, closed.signal, () => this.close());
  }

  #newSource(): Source<Crd> {
    return crdSource(this.#client, this.#version, this.#options, (version) => this.setVersion(version));
  }

  /** Begins a fresh list for the run in progress, or falls idle if there is none. */
  #restart(): void {
    if (this.status.state === "stopped") return;
    this.#informer.setSource(this.#runs.length > 0 ? this.#source : undefined);
  }

  /** The version in use. Undefined until discovery has answered, unless one was given. */
  get version(): CrdApiVersion | undefined {
    return this.#version;
  }

  /** Reads through another version from now on. Subscribers hear only of real differences. */
  setVersion(version: CrdApiVersion): void {
    checkApiVersion(version);
    if (version === this.#version) return;
    this.#version = version;
    this.#source = this.#newSource();
    this.#restart();
  }

  /**
   * Follows the cluster until the signal aborts or `stop()` is called, and resolves then. The store and the subscribers
   * stay for the next run. A run that is asked for during another waits for that to end.
   */
  async run({ signal }: { readonly signal?: AbortSignal | undefined } = {}): Promise<void> {
    if (signal?.aborted) return;
    if (this.status.state === "stopped") throw new KubeError("CLOSED", "The CRD controller has been closed.");
    await new Promise<void>((resolve) => {
      const end = (): void => {
        const place = this.#runs.indexOf(end);
        if (place < 0) return;
        this.#runs.splice(place, 1);
        unlisten();
        resolve();
        if (place === 0) this.#restart();
      };
      const unlisten = onAbort(signal, end);
      this.#runs.push(end);
      if (this.#runs.length === 1) this.#restart();
    });
  }

  /** Ends the run in progress and those that wait, and cancels their requests. `run()` may be called again. */
  stop(): void {
    // Last first, so that no waiting run begins when the one before it ends.
    for (const end of this.#runs.toReversed()) end();
  }

  /** Stops for good, and ends every subscription and every `whileServed`. The client stays open. */
  close(): Promise<void> {
    return this.#informer.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /**
   * Runs `work` for as long as a kind, or the CRD of that name, is served. Its signal aborts when the CRD goes or the
   * version to use changes, and it starts again once it has ended and there is something to serve. A throw is reported
   * and retried. Resolves when `options.signal` has aborted or the controller has closed, and the work has ended.
   */
  whileServed<T extends KubeObject = Unstructured>(
    target: string | Kind<T>,
    work: ServedWork<T>,
    options: WhileServedOptions = {},
  ): Promise<void> {
    return whileServed(this.served, target, work, options, this.#options.onError);
  }

  get description(): string {
    return this.#source.description;
  }

  /** The state is "idle" between runs, and "stopped" once closed. */
  get status(): InformerStatus {
    return this.#informer.status;
  }

  onStatus(listener: (status: InformerStatus) => void): () => void {
    return this.#informer.onStatus(listener);
  }

  /** Whether it is running, and the list of this run and this version is in. A broken watch does not reset it. */
  get synced(): boolean {
    return this.#informer.synced;
  }

  /** Resolves once it is synced, and synchronous subscribers have heard of that list. */
  ready(options?: ReadyOptions): Promise<void> {
    return this.#informer.ready(options);
  }

  get size(): number {
    return this.#informer.size;
  }

  get(name: string): Crd | undefined {
    return this.#informer.get(name);
  }

  list(query?: Parameters<Cache<Crd>["list"]>[0]): Crd[] {
    return this.#informer.list(query);
  }

  /** The subscriber first gets what is stored, then every change, across runs and versions. */
  subscribe(subscriber: Subscriber<InformerEvent<Crd>>, options?: SubscribeOptions<never>): Subscription {
    return this.#informer.subscribe(subscriber, options);
  }

  /** The same, for `for await`. */
  events(options?: SubscribeOptions<never>): AsyncIterableIterator<InformerEvent<Crd>> {
    return this.#informer.events(options);
  }
}
