import type { KubeObject } from "@kubeloom/client";
import type { InformerEvent } from "./feed.ts";

/** A new UID under an old name is another object. */
export function isSameObject(a: KubeObject, b: KubeObject): boolean {
  return a.metadata?.uid === b.metadata?.uid;
}

interface Entry<T> {
  /** What the subscriber saw last. */
  seen: T | undefined;
  /** The last state of that object, if it has been deleted since. */
  deleted: T | undefined;
  current: T | undefined;
  initial: boolean;
  /** Whether that delete was only a leaving. */
  left: boolean;
  readonly cluster: string | undefined;
}

/** The events that one subscriber has yet to get: all of them in order, or once it lags, one entry for each key. */
export class Backlog<T extends KubeObject> {
  #queue: (InformerEvent<T> | undefined)[] = [];
  #head = 0;
  #merged: Map<string, Entry<T>> | undefined;
  /** Kept between calls: a new iterator would step over every deleted entry again. */
  #cursor: Iterator<[string, Entry<T>]> | undefined;
  /** Entries cancelled since the cursor last moved. */
  #cancelled = 0;
  /** How many of the waiting events are initial ones. */
  initial = 0;

  get size(): number {
    return this.#merged ? this.#merged.size : this.#queue.length - this.#head;
  }

  push(event: InformerEvent<T>): void {
    if (event.initial) this.initial++;
    if (this.#merged) this.#merge(this.#merged, event);
    else this.#queue.push(event);
  }

  /** From now on, keeps one entry for each key. */
  startMerging(): void {
    if (this.#merged) return;
    this.#merged = new Map();
    for (const event of this.#queue) if (event) this.#merge(this.#merged, event);
    this.#queue = [];
  }

  #merge(merged: Map<string, Entry<T>>, event: InformerEvent<T>): void {
    const { type, key, object } = event;
    let entry = merged.get(key);
    if (!entry) {
      const seen = type === "add" ? undefined : (event.previous ?? this.#seenBefore(event));
      const initial = event.initial === true;
      entry = { seen, deleted: undefined, current: undefined, initial, left: false, cluster: event.cluster };
      merged.set(key, entry);
    }
    entry.current = type === "delete" ? undefined : object;
    if (type !== "delete") return;
    if (entry.seen) {
      if (!isSameObject(entry.seen, object)) return;
      entry.deleted = object;
      entry.left = event.left === true;
    } else {
      merged.delete(key);
      if (entry.initial) this.initial--;
      // An iterator that rests keeps alive every table that its map has since replaced.
      this.#cancelled++;
      if (this.#cancelled > merged.size) this.#cursor = undefined;
    }
  }

  #seenBefore(event: InformerEvent<T>): T {
    return (lastCached.get(event) as T | undefined) ?? event.object;
  }

  shift(): InformerEvent<T> | undefined {
    const event = this.#merged ? this.#shiftMerged(this.#merged) : this.#shiftQueued();
    if (event?.initial) this.initial--;
    return event;
  }

  #shiftQueued(): InformerEvent<T> | undefined {
    if (this.#head === this.#queue.length) return undefined;
    const event = this.#queue[this.#head];
    this.#queue[this.#head++] = undefined;
    if (this.#head === this.#queue.length) {
      this.#queue.length = 0;
      this.#head = 0;
    }
    return event;
  }

  #shiftMerged(merged: Map<string, Entry<T>>): InformerEvent<T> | undefined {
    if (merged.size === 0) {
      this.#cursor = undefined;
      return undefined;
    }
    this.#cursor ??= merged.entries();
    const [key, entry] = this.#cursor.next().value as [string, Entry<T>];
    this.#cancelled = 0;
    merged.delete(key);
    const event = eventOf(key, entry);
    // Another object has taken the name, and its add comes next time.
    if (event.type === "delete" && entry.current)
      merged.set(key, { ...entry, seen: undefined, deleted: undefined, initial: false, left: false });
    return entry.cluster === undefined ? event : { ...event, cluster: entry.cluster };
  }
}

function eventOf<T extends KubeObject>(
  key: string,
  { seen, current, deleted, initial, left }: Entry<T>,
): InformerEvent<T> {
  if (!seen) return { type: "add", key, object: current!, ...(initial && { initial }) };
  if (current && isSameObject(seen, current)) return { type: "update", key, object: current, previous: seen };
  // A new UID under the name proves that the old object is gone.
  return { type: "delete", key, object: deleted ?? seen, ...(left && !current && { left }) };
}

/** For a delete, the cached object that it removed, where that is not the one that it carries. */
const lastCached = new WeakMap<object, unknown>();

export function deleteEvent<T>(key: string, object: T, cached: T): InformerEvent<T> {
  return removing({ type: "delete", key, object }, cached);
}

/** Notes which cached object a delete event removed. */
export function removing<T>(event: InformerEvent<T>, cached: T): InformerEvent<T> {
  if (cached !== event.object) lastCached.set(event, cached);
  return event;
}
