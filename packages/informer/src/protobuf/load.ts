import type { Client, Status } from "@kubeloom/client";
import { Shape } from "../list-watch/shape.ts";
import { ObjectDecoder } from "./object-decoder.ts";
import { Planner } from "./plan.ts";
import { malformed } from "./reader.ts";
import { OLDEST_MINOR, TABLES } from "./tables/index.ts";
import { Unreadable } from "./unreadable.ts";

/** By API group and version of the server. Informers share them, and so the values that they decode. */
const planners = new Map<string, Promise<Planner>>();

export function hasTable(group: string): boolean {
  return TABLES.has(group || "core");
}

/** Loads it while the first request is on its way. A failure shows when the table is needed. */
export function preloadTable(group: string): void {
  loadPlanner(group, Infinity).catch(() => {});
}

/** `minor` is that of the server's version. Infinity stands for the newest. */
export async function loadPlanner(group: string, minor: number): Promise<Planner> {
  const load = TABLES.get(group || "core");
  if (!load || minor < OLDEST_MINOR) throw new Unreadable("a version that is not in the tables");
  const id = `${group} ${minor}`;
  const planner = planners.get(id) ?? load().then(({ table }) => new Planner(table, minor));
  planners.set(id, planner);
  return planner;
}

/** Which zeros a server's JSON leaves out depends on its version. */
export async function plannerFor(client: Client, group: string, signal: AbortSignal): Promise<Planner> {
  const minor = await client.discovery.minorVersion({ signal });
  if (minor === undefined) throw new Unreadable("no known version");
  return loadPlanner(group, minor);
}

/** Reads the body of a refusal. */
export async function readStatus(body: Buffer): Promise<Status> {
  const noCache = { hasSimilar: false, similar: () => undefined };
  const decoder = new ObjectDecoder(await loadPlanner("meta.k8s.io", Infinity), new Shape({}), noCache);
  return decoder.over([body], () => {
    const { kind, length } = decoder.envelope(decoder.end);
    if (kind !== "Status" || decoder.at + length > decoder.end) throw malformed();
    return decoder.status(decoder.at + length);
  });
}
