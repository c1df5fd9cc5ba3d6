import { parseJson } from "@kubeloom/client/internal";
import type { ManifestWork } from "@kubeloom/manifest-work";

const MIN_COLUMN_WIDTH = 9;

export const HEADER = ["CLUSTER", "NAME", "VERSION", "STATE", "APPLIED", "AVAILABLE"];

/** A condition's status, if it is about the work's latest version. */
export function conditionOf({ metadata, status }: ManifestWork, type: string): string | undefined {
  const condition = status?.conditions?.find((each) => each.type === type);
  if (condition?.observedGeneration !== metadata?.generation) return undefined;
  // Any other text is not passed on: an agent wrote it, and it could hold escape sequences for the terminal.
  return condition?.status === "True" || condition?.status === "False" ? condition.status : "Unknown";
}

function stateOf(work: ManifestWork, pending: boolean): string {
  if (work.metadata?.deletionTimestamp) return "Deleting";
  return pending ? "Pending" : "Delivered";
}

export function rowOf(work: ManifestWork, pending: boolean): string[] {
  const { namespace = "", name = "", generation } = work.metadata!;
  return [
    namespace,
    name,
    String(generation),
    stateOf(work, pending),
    conditionOf(work, "Applied") ?? "-",
    conditionOf(work, "Available") ?? "-",
  ];
}

/** Lays out rows in columns that only ever grow, so that it suits a stream too. */
export function columns(): (rows: readonly (readonly string[])[]) => string {
  const widths: number[] = [];
  return (rows) => {
    for (const row of rows) {
      for (const [at, cell] of row.entries()) widths[at] = Math.max(widths[at] ?? MIN_COLUMN_WIDTH, cell.length);
    }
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
