import type { KubeObject } from "@kubeloom/client";
import { isSameObject } from "../backlog.ts";
import type { InformerEvent } from "../feed.ts";
import { shareFrozen } from "../json/share.ts";

type Objects = ReadonlyMap<string, KubeObject>;

/** The fewest events that take a subscriber from one set of objects to another. Deletes come first. */
export function* differences(before: Objects, after: Objects, hasLeft: boolean): Generator<InformerEvent<KubeObject>> {
  const survivors = new Map<string, KubeObject>();
  for (const [key, object] of before) {
    const successor = after.get(key);
    if (successor && isSameObject(successor, object)) survivors.set(key, object);
    else yield hasLeft ? { type: "delete", key, object, left: true } : { type: "delete", key, object };
  }
  for (const [key, current] of after) {
    const previous = survivors.get(key);
    const object = shareFrozen(current, previous);
    if (!previous) yield { type: "add", key, object, initial: true };
    else if (object !== previous) yield { type: "update", key, object, previous };
  }
}
