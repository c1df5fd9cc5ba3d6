import type { Client, Unstructured } from "@kubeloom/client";
import { fieldManagerOf, resourceAt, type Target } from "../apply/targets.ts";
import { inBatches } from "../in-batches.ts";
import { identityOf } from "../manifest-config.ts";
import { entryFor, type Claim, type WorkRecord } from "./record.ts";

const mayOwn = ({ owned, config }: Target): boolean => owned && config.updateStrategy?.type !== "ReadOnly";
const isServerSide = ({ config }: Target): boolean => config.updateStrategy?.type === "ServerSideApply";

/** A claim for each object that applying these manifests may give to a record. */
export function claimsFor(targets: readonly Target[]): Claim[] {
  return targets.filter(mayOwn).map(({ meta }) => entryFor(meta));
}

interface ClaimerOptions {
  /**
   * Whether to claim other manifests' server-side creations ahead of time too. Such a claim is enough to delete the
   * object, so it must not be made for a manifest that the work's executor may turn out to have no right to.
   */
  readonly lookAhead: boolean;
  readonly signal: AbortSignal;
}

/**
 * Gives the function that stores a manifest's claim, unless the record knows of its object already. To save writes, the
 * claims that other manifests will need are stored along with it.
 */
export function claimer(
  client: Client,
  record: WorkRecord,
  targets: readonly Target[],
  { lookAhead, signal }: ClaimerOptions,
): (target: Target, live: Unstructured | undefined) => Promise<void> {
  const listed = new Map(record.listed.map((entry) => [identityOf(entry), entry.uid]));
  const isAbsent = ({ meta }: Target): Promise<boolean> =>
    resourceAt(client, meta)
      .find(meta, { signal })
      .then(
        (found) => !found,
        () => false,
      );

  return async (target, live) => {
    const identity = identityOf(target.meta);
    const held = record.claims.get(identity);
    // A server-side apply creates the object with no owner, which follows in a second write.
    const createsOwnerless = !live && isServerSide(target);
    if (!target.owned || (live && live.metadata?.uid === listed.get(identity))) return;
    if (held && (!createsOwnerless || held.fieldManager === fieldManagerOf(target))) return;

    // Where one listed object has gone, others may have too.
    const likely = listed.has(identity) ? targets : targets.filter(({ meta }) => !listed.has(identityOf(meta)));
    const others =
      createsOwnerless && lookAhead
        ? likely.filter((each) => each !== target && mayOwn(each) && isServerSide(each))
        : [];
    const absent = await inBatches(others, isAbsent);
    const ownerless = createsOwnerless ? [target, ...others.filter((_, at) => absent[at])] : [];
    const claims = [
      ...claimsFor(likely),
      ...record.claims.values(),
      ...ownerless.map((each) => ({ ...entryFor(each.meta), fieldManager: fieldManagerOf(each) })),
    ];
    // Of several claims on one object, the last counts.
    await record.setClaims([...new Map(claims.map((claim) => [identityOf(claim), claim])).values()]);
  };
}
