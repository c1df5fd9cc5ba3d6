import { ApiError } from "@kubeloom/client";
import type { DeleteOption } from "@kubeloom/manifest-work";
import type { Reading } from "@kubeloom/object-reader";
import type { AppliedResource } from "../api.ts";
import type { Outcome } from "../apply/apply-work.ts";
import { NotAllowed } from "../apply/executor.ts";
import { InvalidManifest } from "../apply/targets.ts";
import { identityOf } from "../manifest-config.ts";
import { entryFor } from "./record.ts";
import { fateUnder, type Fate } from "./remove.ts";

/** What a record is to list after an apply, and what becomes of its other entries. */
export interface Inventory {
  readonly wanted: readonly AppliedResource[];
  readonly fateOf: (entry: AppliedResource) => Fate;
}

/** A write that timed out, or that met a failing server, may still be stored. */
function mayHaveWritten(error: unknown): boolean {
  if (error === undefined || error instanceof InvalidManifest || error instanceof NotAllowed) return false;
  return !(error instanceof ApiError && error.statusCode < 500);
}

export function inventoryOf(
  outcomes: readonly Outcome[],
  readings: readonly (Reading | undefined)[],
  option: DeleteOption | undefined,
): Inventory {
  const wanted: AppliedResource[] = [];
  const fates = new Map<string, Fate>();
  /** A manifest whose resource or namespace is unknown still protects any object that it could mean, and no other. */
  const unresolved = Map.groupBy(
    outcomes.filter(({ meta, error }) => !meta.resource || (!meta.namespace && error)),
    ({ meta }) => meta.name,
  );
  for (const { meta, error } of outcomes) {
    const reading = readings[meta.ordinal];
    if (reading?.object) wanted.push({ ...entryFor(meta), uid: reading.object.metadata?.uid });
    else fates.set(identityOf(meta), reading?.error || mayHaveWritten(error) ? "keep" : "forget");
  }
  const couldBeMeant = ({ group = "", resource, namespace, name }: AppliedResource): boolean =>
    (unresolved.get(name) ?? []).some(
      ({ meta }) =>
        meta.group === group &&
        (!meta.resource || meta.resource === resource) &&
        (!meta.namespace || !namespace || meta.namespace === namespace),
    );
  const unwanted = fateUnder(option);
  return {
    wanted,
    fateOf: (entry) => fates.get(identityOf(entry)) ?? (couldBeMeant(entry) ? "keep" : unwanted(entry)),
  };
}
