import type { KubeObject } from "@kubeloom/client";
import { holdsSomeOf, requireField } from "@kubeloom/client/internal";
import type { InformerEvent } from "@kubeloom/informer";

/** Whether an event is worth a reconcile. */
export type Filter<T = KubeObject> = (event: InformerEvent<T>) => boolean;

/** A filter for any kind. Beside a typed one in `anyOf`, it takes that one's type. */
type MetadataFilter = <T extends KubeObject>(event: InformerEvent<T>) => boolean;

/** Passes adds, deletes, resyncs, and the updates that change what `select` picks. */
export function changed<T>(select: (object: T) => unknown): Filter<T> {
  // A cached object shares its unchanged parts with its last version, so identity is equality.
  return ({ object, previous }) => !previous || previous === object || select(previous) !== select(object);
}

/** Passes changes of the spec and the start of a deletion, and so skips a controller's own status writes. */
export const generationChanged: MetadataFilter = changed<KubeObject>(({ metadata }) =>
  // Kinds with no generation, such as ConfigMap, pass every change.
  metadata?.generation === undefined ? metadata : `${metadata.generation} ${metadata.deletionTimestamp}`,
);

function mapChanged(name: "labels" | "annotations"): MetadataFilter {
  return changed<KubeObject>((object) => {
    requireField(object, `metadata.${name}`, holdsSomeOf);
    return object.metadata?.[name];
  });
}

export const labelsChanged: MetadataFilter = mapChanged("labels");

export const annotationsChanged: MetadataFilter = mapChanged("annotations");

export function anyOf<T>(...filters: readonly Filter<T>[]): Filter<T> {
  return (event) => filters.some((filter) => filter(event));
}
