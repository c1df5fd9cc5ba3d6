import { hasCode, type Client } from "@kubeloom/client";
import { removeFinalizer, timestamp } from "@kubeloom/controller";
import type { DeleteOption } from "@kubeloom/manifest-work";
import { RECORD_FINALIZER, RECORDS, type AppliedManifestWork } from "../api.ts";
import type { WorkDriver } from "../drivers/driver.ts";
import { WorkRecord } from "./record.ts";
import { fateUnder, settleRecord } from "./remove.ts";

/** How often to ask again whether a work is absent, while there is no proof either way. */
const ASK_AGAIN_MS = 60_000;

/**
 * Deletes a record, with the objects that it alone owns. Resolves to whether that has finished. It reads from the
 * server, since a cache that lacks a record or one of its entries would leave objects behind.
 */
export async function retireRecord(
  client: Client,
  { metadata }: AppliedManifestWork,
  option: DeleteOption | undefined,
  signal: AbortSignal,
): Promise<boolean> {
  const records = client.resource(RECORDS);
  const read = async (): Promise<AppliedManifestWork | undefined> => {
    const found = await records.find({ name: metadata!.name! }, { signal });
    return found?.metadata?.uid === metadata?.uid ? found : undefined;
  };
  let live = await read();
  if (live && !live.metadata?.deletionTimestamp) {
    await records.delete(live, { signal }).catch((error: unknown) => {
      if (!hasCode(error, "NOT_FOUND")) throw error;
    });
    live = await read();
  }
  if (!live) return true;
  const record = new WorkRecord(client, live, signal);
  const allGone = await settleRecord(client, record, [], fateUnder(option), signal);
  if (!allGone) return false;
  await removeFinalizer(records, record.object, RECORD_FINALIZER, { signal });
  return true;
}

/**
 * Moves a record whose work is missing, or that another hub's work made, towards eviction. Gives the time until the
 * next step. The grace period starts, and the record is deleted, only if the hub confirms that the work is absent, or if
 * the record is `superseded`: a work of the same name has been applied, and so has had its chance to adopt the objects.
 */
export async function evict(
  record: WorkRecord,
  driver: WorkDriver,
  { graceMs, superseded }: { graceMs: number; superseded: boolean },
  signal: AbortSignal,
): Promise<number> {
  const { spec, status } = record.object;
  const name = spec.manifestWorkName;
  const askAgainMs = Math.max(1000, Math.min(ASK_AGAIN_MS, graceMs));
  const startedAt = Date.parse(status?.evictionStartTime ?? "");
  const hasStarted = !Number.isNaN(startedAt);
  const leftMs = startedAt + graceMs - Date.now();
  if (hasStarted && leftMs > 0) return leftMs;
  const isAbsent = await driver.provesAbsent(name, { signal });
  if (!isAbsent && !superseded) return askAgainMs;
  if (!hasStarted) {
    await record.setEvictionStart(timestamp());
    return graceMs;
  }
  await record.delete();
  return 0;
}
