import { hasCode, retryOnConflict, type Client, type OwnerReference, type Unstructured } from "@kubeloom/client";
import type { DeleteOption } from "@kubeloom/manifest-work";
import type { AppliedResource } from "../api.ts";
import { isRecord, setOwner } from "../apply/owners.ts";
import { resourceAt } from "../apply/targets.ts";
import { inBatches } from "../in-batches.ts";
import { fieldOf } from "../json.ts";
import { identityOf, ownershipTest } from "../manifest-config.ts";
import { entryFor, type Claim, type WorkRecord } from "./record.ts";

/** Whether the claim's server-side apply made this object, which no record has become an owner of since. */
function createdByClaim({ metadata }: Unstructured, { fieldManager }: Claim): boolean {
  const applied = (entry: object): boolean =>
    fieldOf(entry, "manager") === fieldManager && fieldOf(entry, "operation") === "Apply";
  return (
    fieldManager !== undefined &&
    !metadata?.ownerReferences?.some(isRecord) &&
    Boolean(metadata?.managedFields?.some(applied))
  );
}

/**
 * Lets go of one object, and deletes it if it is ours alone and no orphan. Gives its entry while it is still on its way
 * out.
 */
function letGo(
  client: Client,
  entry: Claim,
  owner: OwnerReference,
  orphan: boolean,
  signal: AbortSignal,
): Promise<AppliedResource | undefined> {
  const resource = resourceAt(client, entry);
  const attempt = async (): Promise<AppliedResource | undefined> => {
    const live = await resource.find(entry, { signal });
    if (!live) return undefined;
    const { uid, resourceVersion, deletionTimestamp, ownerReferences = [] } = live.metadata ?? {};
    if (!ownerReferences.some((each) => each.uid === owner.uid) && !createdByClaim(live, entry)) return undefined;
    if (orphan || ownerReferences.some((each) => isRecord(each) && each.uid !== owner.uid)) {
      await setOwner(resource, live, owner, false, signal);
      return undefined;
    }
    if (entry.uid && entry.uid !== uid) return undefined;
    if (!deletionTimestamp) {
      // The version guards against another work that has just become an owner.
      await resource.delete(live, { preconditions: { uid, resourceVersion }, propagationPolicy: "Background", signal });
      const afterwards = await resource.find(entry, { signal });
      if (afterwards?.metadata?.uid !== uid) return undefined;
    }
    return { ...entryFor(entry), uid };
  };
  return retryOnConflict(attempt, { signal }).catch((error: unknown) => {
    if (hasCode(error, "NOT_FOUND")) return undefined;
    throw error;
  });
}

/** What becomes of an entry: its object is removed or orphaned, the entry stays as it is, or the entry alone goes. */
export type Fate = "remove" | "orphan" | "keep" | "forget";

/** The fate of an object that a work no longer wants. It may still have its owner, if no apply came in between. */
export function fateUnder(option: DeleteOption | undefined): (entry: AppliedResource) => Fate {
  const isOwned = ownershipTest(option);
  return (entry) => (isOwned(entry) ? "remove" : "orphan");
}

/**
 * Makes the record list `wanted`, and gives all else that it lists or claims its fate. Resolves to whether all that is
 * to be removed is gone. One failure does not stop the rest, and is thrown at the end.
 */
export async function settleRecord(
  client: Client,
  record: WorkRecord,
  wanted: readonly AppliedResource[],
  fateOf: (entry: AppliedResource) => Fate,
  signal: AbortSignal,
): Promise<boolean> {
  const before = new Map(record.listed.map((entry) => [identityOf(entry), entry]));
  const listed = new Map(wanted.map((entry) => [identityOf(entry), entry]));
  // One object can be served under two groups.
  const wantedUids = new Set(wanted.map(({ uid }) => uid));
  const leftOver = [...new Map<string, Claim>([...before, ...record.claims])].filter(
    ([identity, { uid }]) => !listed.has(identity) && !(uid && wantedUids.has(uid)),
  );
  const errors: unknown[] = [];
  const outcomes = await inBatches(leftOver, async ([, entry]) => {
    const fate = fateOf(entry);
    if (fate === "keep" || fate === "forget") return fate;
    try {
      return await letGo(client, entry, record.owner, fate === "orphan", signal);
    } catch (error) {
      signal.throwIfAborted();
      errors.push(error);
      return "keep";
    }
  });
  const claims: Claim[] = [];
  let allGone = true;
  for (const [at, [identity, entry]] of leftOver.entries()) {
    const outcome = outcomes[at];
    if (outcome === "keep") {
      const listedBefore = before.get(identity);
      if (listedBefore) listed.set(identity, listedBefore);
      if (record.claims.has(identity)) claims.push(entry);
    } else if (typeof outcome === "object") {
      listed.set(identity, outcome);
      allGone = false;
    }
  }
  await record.setListed([...listed.values()]);
  await record.setClaims(claims);
  if (errors.length > 0) throw errors[0];
  return allGone;
}
