import type { KubeObject } from "@kubeloom/client";
import { onAbort } from "@kubeloom/client/internal";
import { joinClusterKey } from "@kubeloom/indexer";
import { Informer } from "@kubeloom/informer";
import type { Cache, Change, InformerEvent, Subscriber, Subscription } from "@kubeloom/informer";
import type { Abortable, ClusterEvent } from "./provider.ts";

/** A cluster's object in the merged informer. It has the object's metadata, so that a new UID shows as one. */
interface Envelope extends KubeObject {
  readonly key: string;
  readonly cluster: string;
  readonly input: string;
  readonly object: KubeObject;
  readonly initial: boolean;
}

/** A function is called once all that came before it has been applied. */
type Step = Change<Envelope> | (() => Change<Envelope>[]);

function unwrap({ type, key, object: envelope, previous, initial }: InformerEvent<Envelope>): ClusterEvent<KubeObject> {
  const { cluster, object } = envelope;
  if (type === "update") return { type, key, cluster, object, previous: previous.object };
  return type === "add" && (initial || envelope.initial)
    ? { type, key, cluster, object, initial: true }
    : { type, key, cluster, object };
}

/** Joins one kind's caches into one informer, so that a subscriber across clusters gets all of an informer's promises. */
export class MergedFeed {
  readonly #informer: Informer<Envelope, "input">;
  readonly #inputs = new Map<Cache<KubeObject>, { readonly id: string; readonly subscription: Subscription }>();
  #steps: Step[] = [];
  #wake: (() => void) | undefined;
  #attached = 0;

  constructor(description: string, onError: ((error: Error) => void) | undefined) {
    this.#informer = new Informer<Envelope, "input">(
      { description, changes: ({ signal }) => this.#changes(signal) },
      { key: ({ key }) => key, indexes: { input: ({ input }) => [input] }, onError },
    );
  }

  async *#changes(signal: AbortSignal): AsyncGenerator<Change<Envelope>[]> {
    onAbort(signal, () => this.#wake?.());
    yield [{ type: "begin" }, { type: "complete" }];
    while (!signal.aborted) {
      if (this.#steps.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
      let batch: Change<Envelope>[] = [];
      for (const step of this.#steps.splice(0)) {
        if (typeof step !== "function") {
          batch.push(step);
          continue;
        }
        yield batch;
        batch = step();
      }
      yield batch;
    }
  }

  #push(step: Step): void {
    if (this.#steps.push(step) === 1) this.#wake?.();
  }

  attach(cluster: string, cache: Cache<KubeObject>): void {
    const input = String(this.#attached++);
    const prefix = joinClusterKey(cluster, "");
    const subscription = cache.subscribe(({ type, key, object, initial = false }) => {
      const envelope = Object.freeze({ metadata: object.metadata, key: prefix + key, cluster, input, object, initial });
      this.#push({ type: type === "delete" ? "remove" : "put", object: envelope, frozen: true });
    });
    this.#inputs.set(cache, { id: input, subscription });
  }

  /** Subscribers hear a delete for each object that the cache has brought. */
  detach(cache: Cache<KubeObject>): void {
    const { id, subscription } = this.#inputs.get(cache)!;
    this.#inputs.delete(cache);
    subscription.unsubscribe();
    this.#push(() => this.#informer.byIndex("input", id).map((object) => ({ type: "remove", object, frozen: true })));
  }

  /** `caughtUp` resolves when the subscriber has handled what the caches hold at the call. */
  subscribe(subscriber: Subscriber<ClusterEvent<KubeObject>>): {
    subscription: Subscription;
    caughtUp: (options?: Abortable) => Promise<void>;
  } {
    const subscription = this.#informer.subscribe((event) => subscriber(unwrap(event)));
    const caughtUp = async ({ signal }: Abortable = {}): Promise<void> => {
      const synced = [...this.#inputs].filter(([cache]) => cache.synced);
      await Promise.allSettled(synced.map(([, input]) => input.subscription.ready({ signal, failFast: true })));
      let applied = false;
      this.#push(() => {
        applied = true;
        return [];
      });
      await this.#informer.until(() => applied, { signal });
      await subscription.caughtUp({ signal });
    };
    return { subscription, caughtUp };
  }

  stop(): void {
    for (const { subscription } of this.#inputs.values()) subscription.unsubscribe();
    this.#inputs.clear();
    this.#steps = [];
    void this.#informer.stop();
  }
}
