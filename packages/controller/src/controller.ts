import { KubeError, type Kind, type KubeObject, type Unstructured, type Write } from "@kubeloom/client";
import { describeKind, onAbort, requireField } from "@kubeloom/client/internal";
import { checkOptions } from "@kubeloom/indexer/internal";
import { InformerPool } from "@kubeloom/informer";
import type { Feed, InformerEvent, InformerStatus, Reader, ReadyOptions } from "@kubeloom/informer";
import type { AddOptions } from "@kubeloom/workqueue";
import type { Filter } from "./filters.ts";
import { errorsToStderr, type Logger } from "./logger.ts";
import { Owners } from "./owners.ts";
import { refreshOnRead } from "./fresh-signal.ts";
import type { ControllerObserver } from "./reconcile.ts";
import { Worker, type WorkerOptions } from "./worker.ts";

/** A kind, which comes from the controller's pool, or any feed. */
export type Watchable<T extends KubeObject> = Kind<T> | TypedFeed<T>;

/** The type is inferred from `~object` alone. The events would also offer `undefined`, which an add has as `previous`. */
type TypedFeed<T> = NoInfer<Feed<T>> & { readonly "~object"?: T };

export interface ControllerOptions<T extends KubeObject> extends WorkerOptions {
  /** For logs and metrics. The default is the kind in lower case. */
  readonly name?: string | undefined;
  /**
   * Where kinds come from: a pool, or any other reader. A key is not reconciled again until that shows the key's own
   * writes.
   */
  readonly pool?: Reader | undefined;
  /** The objects whose keys are reconciled. */
  readonly for?: Watchable<T> | undefined;
  readonly filter?: Filter<NoInfer<T>> | undefined;
  /** A change to one of these reconciles the object that is its controller. */
  readonly owns?: readonly Watchable<KubeObject>[] | undefined;
  readonly logger?: Logger | undefined;
}

export interface ControllerRunOptions {
  /** Ends the run, and aborts the reconciles in progress. */
  readonly signal?: AbortSignal | undefined;
  /** Ends the run once the reconciles in progress have finished. */
  readonly drain?: AbortSignal | undefined;
}

export interface WatchOptions<T> {
  readonly filter?: Filter<T> | undefined;
  /** The controller can do without it. If it fails to sync, workers start all the same, and `/readyz` ignores it. */
  readonly optional?: boolean | undefined;
}

export interface WatchStatus {
  readonly description: string;
  readonly status: InformerStatus | undefined;
  readonly optional: boolean;
}

/** One source of a controller. */
export interface Watch extends Disposable {
  /** Its cache has synced, and the keys of what is there are queued. */
  ready(options?: ReadyOptions): Promise<void>;
  remove(): void;
}

export interface ControllerStatus {
  readonly concurrency: number;
  readonly running: number;
  /** Keys that wait for a worker, by priority. */
  readonly depth: ReadonlyMap<number, number>;
  readonly sources: readonly WatchStatus[];
}

const OPTIONS = [
  "for",
  "reconcile",
  "name",
  "pool",
  "filter",
  "owns",
  "logger",
  "concurrency",
  "timeoutMs",
  "debounceMs",
  "rateLimiter",
] satisfies (keyof ControllerOptions<KubeObject>)[];

function isFeed<T extends KubeObject>(target: Watchable<T>): target is Feed<T> {
  return typeof (target as Partial<Feed<T>> | undefined)?.subscribe === "function";
}

/** Turns changes into keys, and reconciles each. Its caches start at once; its workers, at `run()`. */
export class Controller<T extends KubeObject = Unstructured> implements AsyncDisposable {
  readonly name: string;
  /** Set if its reader is a pool, which `runOperator` then measures and stops. */
  readonly pool: InformerPool | undefined;
  /** `runOperator` sets it, unless the options did. */
  logger: Logger | undefined;
  readonly #reader: Reader | undefined;
  readonly #worker: Worker;
  readonly #concurrency: number;
  readonly #owners: Owners | undefined;
  readonly #watches = new Map<Watch, { readonly feed: Feed<unknown>; readonly optional: boolean }>();
  readonly #stopping = new AbortController();
  /** The feed of `for`. */
  #primary: Feed<unknown> | undefined;
  #started = false;

  constructor(options: ControllerOptions<T>) {
    checkOptions(options, OPTIONS);
    const primary = options.for;
    const type = primary && !isFeed(primary) ? primary : undefined;
    const name = options.name ?? (type?.kind ?? type?.resource)?.toLowerCase();
    const { concurrency = 1 } = options;
    if (!name) throw new TypeError("A controller needs a `name`, or a kind under `for` to take one from.");
    if (typeof options.reconcile !== "function")
      throw new TypeError(`Controller "${name}" needs a \`reconcile\` function.`);
    if (!Number.isInteger(concurrency) || concurrency < 1)
      throw new RangeError("`concurrency` must be a whole number from 1.");
    this.name = name;
    this.#reader = options.pool;
    this.pool = options.pool instanceof InformerPool ? options.pool : undefined;
    this.logger = options.logger;
    this.#concurrency = concurrency;
    this.#worker = new Worker(options, {
      log: (level, fields, message) => this.#log(level, fields, message),
      writesShown: (writes, key) => this.#writesShown(writes, key),
      isOutside: (key) => this.#primary?.excludes?.(key) ?? false,
      mayBeOutside: (key) => !primary && [...this.#watches.values()].some(({ feed }) => feed.excludes?.(key)),
    });
    try {
      if (primary) {
        const owners = new Owners(type);
        this.#owners = owners;
        const watch = this.#listen(primary, false, (event) => {
          owners.learn(event.object);
          // Leaving is not deletion, so there is nothing to reconcile.
          if (event.left) {
            this.#worker.forget(event.key);
            return [];
          }
          return !options.filter || options.filter(event) ? [event.key] : [];
        });
        this.#primary = this.#watches.get(watch)?.feed;
      }
      for (const child of options.owns ?? []) this.owns(child);
    } catch (error) {
      void this.stop();
      throw error;
    }
  }

  get status(): ControllerStatus {
    const sources = [...this.#watches.values()].map(({ feed: { description, status }, optional }) => ({
      description,
      status,
      optional,
    }));
    return { concurrency: this.#concurrency, running: this.#worker.queue.running, depth: this.#worker.depth, sources };
  }

  observe(observer: ControllerObserver): void {
    this.#worker.observer = observer;
  }

  /** Reconciles a key, on a cause from outside the cluster. */
  trigger(key: string, options?: AddOptions): void {
    this.#worker.queue.add(key, options);
  }

  /** Reconciles the controller of each changed child; with `anyOwner`, its other owners too. */
  owns<C extends KubeObject = Unstructured>(
    children: Watchable<C>,
    options: WatchOptions<NoInfer<C>> & { readonly anyOwner?: boolean | undefined } = {},
  ): Watch {
    const owners = this.#owners;
    if (!owners)
      throw new TypeError(`Controller "${this.name}" has no \`for\`, so nothing can own. Set it, or use watch().`);
    const sample = isFeed(children) ? undefined : this.pool?.registry.sampleOf(children);
    if (sample) requireField(sample, "metadata.ownerReferences");
    return this.watch(
      children,
      (child, { cluster }) => owners.keysOf(child, cluster, options.anyOwner === true),
      options,
    );
  }

  /** Reconciles the keys that `map` gives for each changed object, both before and after an update. */
  watch<W extends KubeObject = Unstructured>(
    target: Watchable<W>,
    map: (object: W, event: InformerEvent<W>) => Iterable<string> | string | undefined,
    { filter, optional = false }: WatchOptions<NoInfer<W>> = {},
  ): Watch {
    if (typeof map !== "function")
      throw new TypeError("watch() needs a function from an object to the keys to reconcile.");
    return this.#listen(target, optional, (event) => {
      if (filter && !filter(event)) return [];
      return (event.previous ? [event.previous, event.object] : [event.object]).flatMap((object) => {
        const keys = map(object, event) ?? [];
        return typeof keys === "string" ? keys : [...keys];
      });
    });
  }

  #listen<W extends KubeObject>(
    target: Watchable<W>,
    optional: boolean,
    keysFor: (event: InformerEvent<W>) => readonly string[],
  ): Watch {
    if (this.#stopping.signal.aborted) throw new KubeError("CLOSED", `Controller "${this.name}" has stopped.`);
    if (!isFeed(target) && !this.#reader) {
      throw new TypeError(
        `To watch ${describeKind(target)}, controller "${this.name}" needs \`pool: new InformerPool(client)\`.`,
      );
    }
    // A pool's informer is leased, so that it stops with the watch.
    const lease = isFeed(target) ? undefined : this.pool?.lease(target);
    const feed: Feed<W> = isFeed(target) ? target : (lease ?? this.#reader!.feed(target));
    const subscription = feed.subscribe((event: InformerEvent<W>) => {
      try {
        for (const key of keysFor(event)) this.#worker.changed(key, event);
      } catch (err) {
        this.#log("error", { key: event.key, err }, `A filter or mapping function of ${feed.description} threw`);
      }
    });
    const remove = (): void => {
      this.#watches.delete(watch);
      subscription.unsubscribe();
      lease?.release();
    };
    const watch: Watch = { ready: (options) => subscription.ready(options), remove, [Symbol.dispose]: remove };
    this.#watches.set(watch, { feed, optional });
    return watch;
  }

  #log(level: keyof Logger, fields: object, message: string): void {
    (this.logger ?? errorsToStderr)[level]({ controller: this.name, ...fields }, message);
  }

  #writesShown(writes: readonly Write[], key: string): Promise<unknown> | undefined {
    const ofFeeds = [...this.#watches.values()].map(({ feed }) => feed.writesShown?.(writes, key));
    const waits = [this.pool?.writesShown(writes), ...ofFeeds].filter((wait) => wait !== undefined);
    return waits.length > 0 ? Promise.all(waits) : undefined;
  }

  /** Every source has synced, or is optional and has failed to. */
  async ready(options: ReadyOptions = {}): Promise<void> {
    for (const [watch, { optional }] of this.#watches) {
      await watch.ready(optional ? { ...options, failFast: true } : options).catch((error: unknown) => {
        const doWithout = !this.#watches.has(watch) || (optional && !options.signal?.aborted);
        if (!doWithout) throw error;
      });
    }
  }

  /** Waits for the caches, then reconciles until told to end. A controller runs once; its sources end with the run. */
  async run({ signal, drain }: ControllerRunOptions = {}): Promise<void> {
    if (this.#started) throw new Error(`Controller "${this.name}" has been run already. Make a new one.`);
    this.#started = true;
    const taking = new AbortController();
    const unlisten = [
      onAbort(signal, () => this.#stopping.abort(signal?.reason)),
      ...[drain, this.#stopping.signal].map((each) => onAbort(each, () => taking.abort())),
    ];
    // So that a leader's deadline is checked whenever a reconcile, or a request that it makes, looks at its signal.
    if (signal) refreshOnRead(this.#stopping.signal, () => signal.aborted);
    try {
      await this.ready({ signal: taking.signal });
      this.#log("info", {}, "Caches have synced; starting workers");
      await this.#worker.run(taking.signal, this.#stopping.signal);
    } catch (error) {
      if (!taking.signal.aborted) throw error;
    } finally {
      for (const each of unlisten) each();
      await this.stop();
    }
  }

  /** Ends the sources, aborts the reconciles in progress, and waits for them. */
  stop(): Promise<void> {
    this.#stopping.abort();
    for (const watch of this.#watches.keys()) watch.remove();
    return this.#worker.queue.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
