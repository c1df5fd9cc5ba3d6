import type { KubeObject, Write } from "@kubeloom/client";
import type { WriteObserver } from "@kubeloom/client/internal";
import { joinKey } from "@kubeloom/indexer";
import type { InformerEvent } from "@kubeloom/informer";

/** Past this many events during one run, the key is simply run again. */
const MAX_DEFERRED = 10_000;

type Event = InformerEvent<KubeObject & { readonly spec?: unknown; readonly status?: unknown }>;

/** All that is kept of a write while its key backs off. */
interface Trace {
  readonly resourceVersion: string | undefined;
  readonly deleted: boolean;
  readonly toStatus: boolean;
}

function nameOf({ metadata }: KubeObject): string {
  return joinKey({ name: "", ...metadata });
}

/**
 * A write that changes nothing is answered with the version of the last change, which may be someone else's. So the
 * event must also be of the part that was written: the spec, or a status that has its own subresource.
 */
function couldCause({ toStatus }: Trace, { object, previous }: Event): boolean {
  if (!previous) return true;
  const [before = {}, after = {}] = [previous.metadata, object.metadata];
  const specChanged = after.generation !== before.generation || object.spec !== previous.spec;
  if (!toStatus) return specChanged || after.generation === undefined || object.status === previous.status;
  return !specChanged && after.labels === before.labels && after.annotations === before.annotations;
}

/** Tells the events that one reconcile's writes cause from everyone else's. */
export class OwnChanges {
  /** By uid, or by name for a write that does not tell the uid. */
  readonly #traces = new Map<string, Trace[]>();

  constructor(writes: readonly Write[]) {
    for (const { object, deleted, subresource, unchanged } of writes) {
      if (unchanged) continue;
      const id = object.metadata?.uid ?? nameOf(object);
      const traces = this.#traces.get(id) ?? [];
      const { resourceVersion, deletionTimestamp, finalizers } = object.metadata ?? {};
      // Taking the last finalizer off is a delete too.
      traces.push({
        resourceVersion,
        deleted: deleted || (deletionTimestamp !== undefined && !finalizers?.length),
        toStatus: subresource === "status",
      });
      this.#traces.set(id, traces);
    }
  }

  /** What the reconcile wrote to cause this event. Undefined if the event is someone else's doing. */
  causeOf(event: Event): "status" | "object" | undefined {
    const { uid = "", resourceVersion } = event.object.metadata ?? {};
    const traces = this.#traces.get(uid) ?? this.#traces.get(nameOf(event.object)) ?? [];
    const isResync = event.previous === event.object;
    const cause = traces.find((trace) => {
      if (event.type === "delete") return trace.deleted;
      return !isResync && trace.resourceVersion === resourceVersion && couldCause(trace, event);
    });
    if (!cause) return undefined;
    return cause.toStatus ? "status" : "object";
  }
}

/** One reconcile in progress. An event can overtake the answer to the write that caused it, so events wait for its end. */
export class Run implements WriteObserver {
  #writes: Write[] = [];
  #deferred: Event[] = [];
  #ended = false;

  onWrite(write: Write): void {
    // Work that the reconciler left running is no part of it.
    if (!this.#ended) this.#writes.push(write);
  }

  /** False if there is no room for the event. */
  defer(event: Event): boolean {
    if (this.#deferred.length >= MAX_DEFERRED) return false;
    this.#deferred.push(event);
    return true;
  }

  /** Lets go of all that it holds, since a timer or socket that the reconciler made keeps the run alive. */
  end(): { readonly writes: readonly Write[]; readonly events: readonly Event[] } {
    const result = { writes: this.#writes, events: this.#deferred };
    this.#ended = true;
    this.#writes = [];
    this.#deferred = [];
    return result;
  }
}
