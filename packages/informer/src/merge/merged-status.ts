import { KubeError } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import type { InformerStatus } from "../feed.ts";
import { EVERY } from "./members.ts";
import { failureOf, type Progress } from "./part.ts";

const MAX_NAMED = 10;

/** Something that is not live, with what to call it, such as `cluster "east"`. */
export interface Straggler {
  readonly label: string | undefined;
  readonly progress: Progress;
}

/** What to call a part that serves these members. One that serves every member needs no label. */
export function labelOf(unit: string, members: ReadonlySet<string>): string | undefined {
  if (members.has(EVERY)) return undefined;
  const [first] = members;
  return members.size > 1 ? `${unit} "${first}" and ${members.size - 1} more` : `${unit} "${first}"`;
}

/** The first one's failure, under its code, in a message that names the others too. */
function errorOf(stragglers: readonly Straggler[]): Error {
  const [first, ...others] = stragglers as [Straggler, ...Straggler[]];
  const cause = failureOf(first.progress)!.error;
  if (!first.label && others.length === 0) return cause;
  const names = others.slice(0, MAX_NAMED).map(({ label, progress }) => label ?? progress.description);
  if (others.length > MAX_NAMED) names.push(`${others.length - MAX_NAMED} more`);
  const where = first.label ? `In ${first.label}: ` : "";
  const alsoBehind = names.length > 0 ? ` Also behind: ${names.join(", ")}.` : "";
  const code = cause instanceof KubeError ? cause.code : "NOT_SYNCED";
  return new KubeError(code, `${where}${messageOf(cause)}${alsoBehind}`, { cause });
}

/** The status of a whole that has stragglers. Once it is in use it is stale, since the other parts still flow. */
export function statusWith(stragglers: readonly Straggler[], isInUse: boolean): InformerStatus {
  const failing = stragglers.filter(({ progress }) => progress.status.error);
  let since = stragglers[0]!.progress.status.since;
  for (const { progress } of stragglers) if (progress.status.since < since) since = progress.status.since;
  if (!isInUse && failing.length === 0) return { state: "syncing", since };
  return { state: isInUse ? "stale" : "syncing", since, error: errorOf(failing.length > 0 ? failing : stragglers) };
}
