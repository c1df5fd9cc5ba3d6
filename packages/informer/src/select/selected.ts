import type { KubeObject } from "@kubeloom/client";
import { holdsField, holdsLabel, holdsSomeOf, isSelected, type JsonObject } from "@kubeloom/client/internal";
import type { Query } from "@kubeloom/indexer";
import { parseFieldSelector, parseLabelSelector } from "@kubeloom/indexer/internal";

function isMadeByTransform(sample: KubeObject, path: string): boolean {
  const top = path.split(".")[0]!;
  return top in sample && !holdsSomeOf(sample, top);
}

/** Throws for a query on a field that `select` has left out, which would find nothing, or everything. */
export function checkQueryFits(sample: KubeObject | undefined, { labelSelector, fieldSelector }: Query): void {
  if (!sample || !isSelected(sample)) return;
  const label = parseLabelSelector(labelSelector ?? "").find(({ key }) => !holdsLabel(sample, key));
  const field = parseFieldSelector(fieldSelector ?? "").find(
    ({ field: path }) => !holdsField(sample, path) && !isMadeByTransform(sample, path),
  );
  const lacking = label ? `metadata.labels.${label.key}` : field?.field;
  if (lacking) throw new TypeError(`This query needs ${lacking}, which is not in the cache's \`select\`.`);
}

function agreeBut(name: string, first: JsonObject, second: JsonObject): boolean {
  for (const key in first) if (key !== name && first[key] !== second[key]) return false;
  return Object.keys(first).length === Object.keys(second).length;
}

/** The two must share their equal parts, as two versions in a store do. */
export function differOnlyInVersion(first: KubeObject, second: KubeObject): boolean {
  return (
    agreeBut("metadata", first as JsonObject, second as JsonObject) &&
    agreeBut("resourceVersion", (first.metadata ?? {}) as JsonObject, (second.metadata ?? {}) as JsonObject)
  );
}
