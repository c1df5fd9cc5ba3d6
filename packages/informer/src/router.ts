import type { KubeObject } from "@kubeloom/client";
import type { IndexFunction } from "@kubeloom/indexer";
import { deleteEvent } from "./backlog.ts";
import type { InformerEvent } from "./cache.ts";
import { addTo } from "./multimap.ts";
import type { ActiveSubscription } from "./subscription.ts";

type Routes<T extends KubeObject> = Map<string, Set<ActiveSubscription<T>>>;

function send<T extends KubeObject>(to: Set<ActiveSubscription<T>> | undefined, event: InformerEvent<T>): void {
  if (to) for (const subscription of to) subscription.push(event);
}

/** Finds the subscriptions that an event concerns, by lookup: those to other keys and values cost nothing. */
export class Router<T extends KubeObject> {
  readonly #toAll = new Set<ActiveSubscription<T>>();
  readonly #byKey: Routes<T> = new Map();
  readonly #byIndex = new Map<IndexFunction<T>, Routes<T>>();

  get isEmpty(): boolean {
    return this.#toAll.size + this.#byKey.size + this.#byIndex.size === 0;
  }

  addForAll(subscription: ActiveSubscription<T>): void {
    this.#toAll.add(subscription);
    subscription.onClose(() => this.#toAll.delete(subscription));
  }

  addForKey(subscription: ActiveSubscription<T>, key: string): void {
    subscription.onClose(addTo(this.#byKey, key, subscription));
  }

  addForValue(subscription: ActiveSubscription<T>, valuesOf: IndexFunction<T>, value: string): void {
    const routes: Routes<T> = this.#byIndex.get(valuesOf) ?? (new Map() as Routes<T>);
    this.#byIndex.set(valuesOf, routes);
    subscription.onClose(addTo(routes, value, subscription));
    subscription.onClose(() => routes.size === 0 && this.#byIndex.delete(valuesOf));
  }

  uses(valuesOf: IndexFunction<T>): boolean {
    return this.#byIndex.has(valuesOf);
  }

  /** `before` is what the store held under the key. */
  route(event: InformerEvent<T>, before: T | undefined): void {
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
