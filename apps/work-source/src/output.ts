import { parseJson } from "@kubeloom/client/internal";
import type { ManifestWork } from "@kubeloom/manifest-work";

export const HEADER = ["CLUSTER", "NAME", "VERSION", "STATE", "APPLIED", "AVAILABLE"];

/** A condition's status, if it is about the work's latest version. */
export function conditionOf({ metadata, status }: ManifestWork, type: string): string | undefined {
  const condition = status?.conditions?.find((each) => each.type === type);
  if (condition?.observedGeneration !== metadata?.generation) return undefined;
  // An agent wrote it, and it is on its way to a terminal.
  return condition?.status === "True" || condition?.status === "False" ? condition.status : "Unknown";
}

export function rowOf(work: ManifestWork, pending: boolean): string[] {
  const { namespace = "", name = "", generation, deletionTimestamp } = work.metadata!;
  const state = deletionTimestamp ? "Deleting" : pending ? "Pending" : "Delivered";
  return [
    namespace,
    name,
    String(generation),
    state,
    conditionOf(work, "Applied") ?? "-",
    conditionOf(work, "Available") ?? "-",
  ];
}

/** Lays out rows in columns that only ever grow, so that it suits a stream too. */
export function columns(): (rows: readonly (readonly string[])[]) => string {
  const widths: number[] = [];
  return (rows) => {
    for (const row of rows) row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 9, cell.length)));
    return rows
      .map((row) =>
        row
          .map((cell, at) => cell.padEnd(widths[at]!))
          .join("  ")
          .trimEnd(),
      )
      .join("\n");
  };
}

/** Without the resourceVersion, which means nothing outside one process. */
export function printable(work: ManifestWork): ManifestWork {
  const text = JSON.stringify({ ...work, metadata: { ...work.metadata, resourceVersion: undefined } });
  return parseJson<ManifestWork>(text, "The work");
}
