import { joinKey } from "@kubeloom/indexer";
import type { WatchEvent } from "./follow.ts";
import type { InventoryRow } from "./inventory.ts";

export interface Format {
  readonly eventHeader: readonly string[];
  event(event: WatchEvent, time: Date): string;
  inventory(rows: readonly InventoryRow[]): string[];
}

const EVENT_WIDTHS = [8, 6, 6, 46];

/** Pads cells to their columns. Control characters go, so that a server's message cannot move the cursor or start a line. */
function line(cells: readonly string[], widths: readonly number[]): string {
  const padded = cells.map((cell, column) => cell.replaceAll(/\p{Cc}+/gu, " ").padEnd(widths[column] ?? 0));
  return padded.join("  ").trimEnd();
}

function detailOf({ name, namespace, message, versions, generation, count, apiVersion }: WatchEvent): string {
  if (name !== undefined) return joinKey({ namespace, name });
  if (count !== undefined) return `${count} through ${apiVersion}`;
  return message ?? versions?.join(", ") ?? `generation ${generation}`;
}

const table: Format = {
  eventHeader: [line(["TIME", "TYPE", "EVENT", "RESOURCE", "DETAIL"], EVENT_WIDTHS)],
  event: (event, time) =>
    line([time.toTimeString().slice(0, 8), event.type, event.event, event.resource, detailOf(event)], EVENT_WIDTHS),
  inventory(rows) {
    const header = ["RESOURCE", "KIND", "VERSIONS", "SCOPE", "OBJECTS"];
    const cells = rows.map(({ resource, kind, versions, namespaced, count, error }) => [
      resource,
      kind,
      versions.join(","),
      namespaced ? "Namespaced" : "Cluster",
      error === undefined ? String(count) : `error: ${error}`,
    ]);
    const widths = header.map((title, column) => Math.max(title.length, ...cells.map((row) => row[column]!.length)));
    return [header, ...cells].map((row) => line(row, widths));
  },
};

const json: Format = {
  eventHeader: [],
  event: (event, time) => JSON.stringify({ time, ...event }),
  inventory: (rows) => rows.map((row) => JSON.stringify(row)),
};

export function formatNamed(name: string): Format {
  if (name !== "table" && name !== "json") throw new Error(`--output must be table or json, not "${name}".`);
  return name === "table" ? table : json;
}
