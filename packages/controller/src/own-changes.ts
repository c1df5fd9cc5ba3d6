import type { KubeObject, Write } from "@kubeloom/client";
import { isObject } from "@kubeloom/client/internal";
import type { InformerEvent } from "@kubeloom/informer";

/** A watch that lags brings the events of a run during a later one, so this many runs are remembered. */
const REMEMBERED_RUNS = 16;

/** All that is kept of a write while its key backs off. */
type Trace = Pick<Write, "sent" | "subresource">;

function versionOf({ metadata }: KubeObject): string {
  return `${metadata?.uid} ${metadata?.resourceVersion}`;
}

function removalOf({ metadata }: KubeObject): string {
  return `${metadata?.uid} removed`;
}

/** A delete that only begins a deletion leaves its end to others, and taking the last finalizer off ends one. */
function hasRemoved({ object: { metadata = {} }, deleted }: Write): boolean {
  if (metadata.deletionTimestamp === undefined) return deleted;
  const { deletionGracePeriodSeconds } = metadata as { deletionGracePeriodSeconds?: number };
  return !metadata.finalizers?.length && deletionGracePeriodSeconds === 0;
}

function member(value: unknown, name: string): unknown {
  return typeof value === "object" && value !== null ? (value as Record<string, unknown>)[name] : undefined;
}

/** Whether two versions differ in a field that a merge patch or an applied object names. They share all that is equal. */
function differWithin(sent: unknown, before: unknown, after: unknown): boolean {
  if (before === after) return false;
  if (!isObject(sent)) return true;
  return Object.entries(sent).some(
    ([name, part]) =>
      name !== "resourceVersion" && part !== undefined && differWithin(part, member(before, name), member(after, name)),
  );
}

/** The same for the paths of a JSON patch. */
function differAt(operations: readonly { op?: string; path?: string }[], before: unknown, after: unknown): boolean {
  return operations.some(({ op, path = "" }) => {
    const steps = path.replace(/\/-$/, "").split("/").slice(1);
    const names = steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    return op !== "test" && names.reduce(member, before) !== names.reduce(member, after);
  });
}

/** Whether a write that was answered with an event's version made the change in that event. */
function hasCaused({ sent, subresource }: Trace, { object, previous }: InformerEvent<KubeObject>): boolean {
  if (!previous) return true;
  // After a gap in the watch, one event may hold someone's change of the spec too.
  if (subresource === "status" && object.metadata?.generation !== previous.metadata?.generation) return false;
  if (!sent) return object !== previous;
  return Array.isArray(sent) ? differAt(sent, previous, object) : differWithin(sent, previous, object);
}

/** Tells the events that one key's failed runs have caused from everyone else's. */
export class OwnChanges {
  /** The latest run first. */
  #runs: ReadonlyMap<string, Trace>[] = [];

  addRun(writes: readonly Write[]): void {
    const traces = new Map<string, Trace>();
    // Of several writes that were answered with one version, only the first can have made it.
    for (const write of writes.toReversed()) {
      traces.set(versionOf(write.object), { sent: write.sent, subresource: write.subresource });
      if (hasRemoved(write)) traces.set(removalOf(write.object), {});
    }
    this.#runs = [traces, ...this.#runs.slice(0, REMEMBERED_RUNS - 1)];
  }

  /** "likely" where the write may have changed nothing, while someone else changed a field that it names. */
  isOwn(event: InformerEvent<KubeObject>): "surely" | "likely" | undefined {
    const id = event.type === "delete" ? removalOf(event.object) : versionOf(event.object);
    const trace = this.#runs.findLast((traces) => traces.has(id))?.get(id);
    if (!trace || !hasCaused(trace, event)) return undefined;
    return trace.sent ? "likely" : "surely";
  }
}
