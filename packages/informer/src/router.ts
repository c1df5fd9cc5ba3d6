import type { KubeObject } from "@kubeloom/client";
import type { IndexFunction } from "@kubeloom/indexer";
import { deleteEvent } from "./backlog.ts";
import type { InformerEvent } from "./feed.ts";
import { addTo } from "./multimap.ts";
import type { ActiveSubscription } from "./subscription.ts";

type Routes<T extends KubeObject> = Map<string, Set<ActiveSubscription<T>>>;

function send<T extends KubeObject>(to: Set<ActiveSubscription<T>> | undefined, event: InformerEvent<T>): void {
  if (to) for (const subscription of to) subscription.push(event);
}

/** Which events a subscription wants: all, or those of one key, one index value, or one cluster. */
export interface Route<T> {
  readonly key?: string | undefined;
  readonly valuesOf?: IndexFunction<T> | undefined;
  readonly value?: string | undefined;
  readonly cluster?: string | undefined;
}

/** Hears each change at once, while the cache makes it. `before` is what the cache held under the key. */
export type Tap<T> = (event: InformerEvent<T>, before: T | undefined) => void;

/** Finds the subscriptions that an event concerns, by lookup: those to other keys and values cost nothing. */
export class Router<T extends KubeObject> {
  readonly #taps = new Set<Tap<T>>();
  readonly #toAll = new Set<ActiveSubscription<T>>();
  readonly #byKey: Routes<T> = new Map();
  readonly #byCluster: Routes<T> = new Map();
  readonly #byIndex = new Map<IndexFunction<T>, Routes<T>>();

  get isEmpty(): boolean {
    return this.#taps.size + this.#toAll.size + this.#byKey.size + this.#byCluster.size + this.#byIndex.size === 0;
  }

  /** Returns the way to stop. */
  tap(tap: Tap<T>): () => void {
    this.#taps.add(tap);
    return () => void this.#taps.delete(tap);
  }

  /** The subscription is routed to until it closes. */
  add(subscription: ActiveSubscription<T>, { key, valuesOf, value = "", cluster }: Route<T>): void {
    if (valuesOf) {
      const routes = this.#byIndex.get(valuesOf) ?? (new Map() as Routes<T>);
      this.#byIndex.set(valuesOf, routes);
      subscription.onClose(addTo(routes, value, subscription));
      subscription.onClose(() => routes.size === 0 && this.#byIndex.delete(valuesOf));
    } else if (key !== undefined) {
      subscription.onClose(addTo(this.#byKey, key, subscription));
    } else if (cluster !== undefined) {
      subscription.onClose(addTo(this.#byCluster, cluster, subscription));
    } else {
      this.#toAll.add(subscription);
      subscription.onClose(() => this.#toAll.delete(subscription));
    }
  }

  uses(valuesOf: IndexFunction<T>): boolean {
    return this.#byIndex.has(valuesOf);
  }

  /** `before` is what the store held under the key. */
  route(event: InformerEvent<T>, before: T | undefined): void {
    if (this.#taps.size > 0) for (const tap of this.#taps) tap(event, before);
    if (this.#byCluster.size > 0) send(this.#byCluster.get(event.cluster ?? ""), event);
    send(this.#toAll, event);
    if (this.#byKey.size > 0) send(this.#byKey.get(event.key), event);
    if (this.#byIndex.size === 0) return;
    const { type, key, object } = event;
    for (const [valuesOf, routes] of this.#byIndex) {
      const was = new Set(before && valuesOf(before));
      for (const value of new Set(type === "delete" ? [] : valuesOf(object))) {
        send(routes.get(value), was.delete(value) || type === "add" ? event : { type: "add", key, object });
      }
      for (const value of was) send(routes.get(value), type === "delete" ? event : deleteEvent(key, object, before!));
    }
  }
}
