import { hasCode, retryOnConflict, type KubeObject, type PatchOptions, type Resource } from "@kubeloom/client";

/** What the helpers need of `client.resource(type)`. */
export type Patchable<T extends KubeObject> = Pick<Resource<T>, "find" | "patch">;

type Patch = { readonly metadata?: object; readonly status?: unknown } | undefined;

/** The objects that a patch has been made from. They may be out of date, and so cannot show that a change is needless. */
const patchedFrom = new WeakSet<KubeObject>();

/**
 * Sends the merge patch that `patchFor` makes of the object, on condition that the object has not changed. If it has,
 * reads it and asks again. Undefined if the object is gone, also where another has taken its name.
 */
export function guardedPatch<T extends KubeObject>(
  resource: Patchable<T>,
  object: T,
  patchFor: (current: T) => Patch | Promise<Patch>,
  options: PatchOptions,
): Promise<T | undefined> {
  let mustRead = patchedFrom.has(object);
  return retryOnConflict(
    async () => {
      const current = mustRead ? await resource.find(object, { signal: options.signal }) : object;
      mustRead = true;
      if (!current || current.metadata?.uid !== object.metadata?.uid) return undefined;
      const patch = await patchFor(current);
      if (!patch) return current;
      patchedFrom.add(object);
      const metadata = { ...patch.metadata, resourceVersion: current.metadata?.resourceVersion };
      try {
        return await resource.patch(current, { ...patch, metadata }, options);
      } catch (error) {
        // A subresource that does not exist is a 404 too, and must not pass for a deleted object.
        if (!hasCode(error, "NOT_FOUND") || (await resource.find(object))?.metadata?.uid === object.metadata?.uid)
          throw error;
        return undefined;
      }
    },
    { signal: options.signal },
  );
}
