import { edit, type Editable, type KubeObject } from "@kubeloom/client";
import { isSelected, PARTIAL, type JsonObject } from "@kubeloom/client/internal";

/** Runs a user's transform on a copy. What a `select` has trimmed stays marked, also if the transform builds a new object. */
export function transformed<In extends KubeObject, T>(object: In, transform: (object: Editable<In>) => T): T {
  const result = transform(edit(object));
  if (typeof result !== "object" || result === null) throw new TypeError("A transform must return the object.");
  return isSelected(object) ? { ...result, [PARTIAL]: (object as JsonObject)[PARTIAL] } : result;
}
