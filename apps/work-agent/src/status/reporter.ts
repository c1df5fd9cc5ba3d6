import { isDeepStrictEqual } from "node:util";
import { findCondition } from "@kubeloom/controller";
import type { ManifestWork, ResourceMeta } from "@kubeloom/manifest-work";
import type { ObjectReader, Reading } from "@kubeloom/object-reader";
import type { WorkDriver } from "../drivers/driver.ts";
import { inBatches } from "../in-batches.ts";
import type { Config } from "../manifest-config.ts";
import type { FeedbackOptions } from "./feedback.ts";
import { entriesAfter, generationOf, observed, workStatus, type Pass } from "./work-status.ts";

export interface Report {
  readonly pass: Pass | undefined;
  readonly configFor: (meta: ResourceMeta) => Config;
  /** What the apply has just read, by ordinal. */
  readonly readings?: readonly (Reading | undefined)[] | undefined;
  /** Whether to read every object. Otherwise only those under `Watch` are read. */
  readonly poll: boolean;
}

/** Brings a work's status up to date, and writes it if it differs. Gives the work as it is then, if it still exists. */
export async function reportStatus(
  { driver, reader, feedback }: { driver: WorkDriver; reader: ObjectReader; feedback: FeedbackOptions },
  work: ManifestWork,
  { pass, configFor, readings, poll }: Report,
  signal: AbortSignal,
): Promise<ManifestWork | undefined> {
  const manifests = await inBatches(entriesAfter(work, pass), async (entry, ordinal) => {
    // Rules read with the agent's rights, so under an executor they run only on what that has been allowed to apply.
    const allowed = !work.spec?.executor || findCondition(entry.conditions, "Applied")?.status === "True";
    const { feedbackScrapeType, ...rules } = configFor(entry.resourceMeta);
    const config: Config = allowed ? rules : {};
    const due = poll || feedbackScrapeType === "Watch" || !findCondition(entry.conditions, "Available");
    const reading = readings?.[ordinal] ?? (due ? await reader.get(entry.resourceMeta, { signal }) : undefined);
    return reading ? observed(entry, reading, config, generationOf(work), feedback) : entry;
  });
  const status = workStatus(work, pass, manifests);
  return isDeepStrictEqual(status, work.status) ? work : driver.writeStatus(work, status, { signal });
}
