import type { ResourceName } from "@kubeloom/client";
import { checkResourceName, groupOf } from "@kubeloom/client/internal";
import type { Cache, Informer, Subscriber, Subscription } from "@kubeloom/informer";
import { share } from "@kubeloom/informer/internal";
import type { Crd } from "@kubeloom/schema";
import { isEstablished, resourceOf, type ServedResource } from "./served-resource.ts";

export type ServedEvent =
  /** `initial` marks what was there when the subscriber came, or in the first list. */
  | { readonly type: "add"; readonly resource: ServedResource; readonly initial: boolean }
  | { readonly type: "change"; readonly resource: ServedResource; readonly previous: ServedResource }
  /** The CRD is gone, or serves no version. `resource` is what this subscriber saw last. */
  | { readonly type: "remove"; readonly resource: ServedResource };

/** The index value that every served CRD has. */
const ALL = "*";

function kindValue(group: string, kind: string): string {
  return `${group}/${kind}`;
}

/** The index value under which a name's CRD is found. */
function indexValueOf(name: string | ResourceName): string {
  if (typeof name === "string") {
    if (!name.includes(".")) throw new TypeError(`"${name}" is not a CRD's name. Give plural.group.`);
    return name.toLowerCase();
  }
  checkResourceName(name);
  const group = groupOf(name.apiVersion);
  return name.resource === undefined ? kindValue(group, name.kind) : `${name.resource}.${group}`;
}

export interface ServedSubscribeOptions {
  /** Hear only of the resource that has this name or kind, in any version. */
  readonly name?: string | ResourceName | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** The resources that a cluster's CRDs serve. Its reads throw NOT_SYNCED before the first sync. */
export class ServedResources {
  readonly #crds: Cache<Crd, "served">;
  /** What each stored state of a CRD served. A subscriber that lags is given old states, and needs their answers. */
  readonly #byState = new WeakMap<Crd, ServedResource | undefined>();
  /** What the newest state of each CRD serves, by the CRD's name. */
  readonly #latest = new Map<string, ServedResource>();

  /** @internal Use `controller.served`. */
  constructor(informer: Informer<Crd>) {
    // An index sees each state as it is stored, before any reader or subscriber can.
    this.#crds = informer.addIndex("served", (crd) => {
      const served = this.#servedBy(crd);
      if (!served) return [];
      const { group, resource, singular, kind } = served;
      return [ALL, `${resource}.${group}`, `${singular}.${group}`, kindValue(group, kind)];
    });
    informer.subscribe(({ type, key, object }) => {
      if (type === "delete" && this.#latest.get(key)?.uid === object.metadata.uid) this.#latest.delete(key);
    });
  }

  #servedBy(crd: Crd): ServedResource | undefined {
    if (this.#byState.has(crd)) return this.#byState.get(crd);
    const name = crd.metadata.name!;
    const latest = this.#latest.get(name);
    // A CRD that loses its Established condition keeps its entry: the server goes on serving it, and establishes it again.
    const kept = latest?.uid === crd.metadata.uid ? latest : undefined;
    const served = isEstablished(crd) ? share(resourceOf(crd), kept) : kept;
    if (served) this.#latest.set(name, served);
    else this.#latest.delete(name);
    this.#byState.set(crd, served);
    return served;
  }

  #lookUp(value: string): ServedResource[] {
    return this.#crds.byIndex("served", value).map((crd) => this.#servedBy(crd)!);
  }

  list(): ServedResource[] {
    return this.#lookUp(ALL);
  }

  /**
   * Finds a resource by `plural.group` or `singular.group`, in any case. Given a kind, it finds the resource only if
   * that very version is served, and the result has that `apiVersion`.
   */
  get(name: string | ResourceName): ServedResource | undefined {
    const [found] = this.#lookUp(indexValueOf(name));
    if (!found || typeof name === "string") return found;
    const { apiVersion } = name;
    const isServed = found.versions.some((version) => apiVersion === `${found.group}/${version}`);
    return isServed ? share({ ...found, apiVersion }, found) : undefined;
  }

  /** The subscriber first gets what is served, then every difference. Calls to it never overlap. */
  subscribe(subscriber: Subscriber<ServedEvent>, { name, signal }: ServedSubscribeOptions = {}): Subscription {
    const seen = new Map<string, ServedResource>();
    return this.#crds.subscribe(
      ({ type, key, object, initial = false }) => {
        const previous = seen.get(key);
        const resource = type === "delete" ? undefined : share(this.#servedBy(object), previous);
        if (resource === previous) return undefined;
        if (!resource) {
          seen.delete(key);
          return subscriber({ type: "remove", resource: previous! });
        }
        seen.set(key, resource);
        return subscriber(previous ? { type: "change", resource, previous } : { type: "add", resource, initial });
      },
      name === undefined ? { signal } : { signal, index: "served", value: indexValueOf(name) },
    );
  }
}
