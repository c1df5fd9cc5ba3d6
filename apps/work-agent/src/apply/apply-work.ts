import { ApiError, hasCode, type Client, type Unstructured } from "@kubeloom/client";
import { findCondition } from "@kubeloom/controller";
import type { AppliedResource, ManifestWork, ResourceMeta } from "../api.ts";
import { identityOf } from "../manifest-config.ts";
import { entryFor, type Claim, type WorkRecord } from "../record/record.ts";
import { checkExecutor } from "./executor.ts";
import { applyTarget, versionOf } from "./strategies.ts";
import { inApplyOrder, resourceAt, type Target } from "./targets.ts";

/** How the apply of one manifest went. */
export interface Outcome {
  readonly meta: ResourceMeta;
  readonly error?: unknown;
  /** The `versionOf` the object as the apply left it. */
  readonly version?: string | undefined;
}

export interface Applied {
  /** In the spec's order. */
  readonly outcomes: readonly Outcome[];
  /** The objects that the server answered with, by ordinal. */
  readonly objects: readonly (Unstructured | undefined)[];
}

/** The claims for the objects that applying these manifests may give to a record that lists `listed`. */
export function claimsFor(targets: readonly Target[], listed: ReadonlyMap<string, AppliedResource>): Claim[] {
  return targets
    .filter(
      ({ meta, owned, config }) => owned && config.updateStrategy?.type !== "ReadOnly" && !listed.has(identityOf(meta)),
    )
    .map(({ meta }) => entryFor(meta));
}

/** Applies each manifest in turn. One failure does not stop the rest. `earlier` is the last pass over this same spec. */
export async function applyWork(
  client: Client,
  work: ManifestWork,
  targets: readonly Target[],
  record: WorkRecord,
  earlier: readonly Outcome[] | undefined,
  signal: AbortSignal,
): Promise<Applied> {
  const listed = new Map(record.listed.map((entry) => [identityOf(entry), entry]));
  const complete = new Set(
    work.status?.resourceStatus?.manifests
      ?.filter(({ conditions }) => findCondition(conditions, "Complete")?.status === "True")
      .map(({ resourceMeta }) => identityOf(resourceMeta)),
  );

  const applyOne = async (target: Target): Promise<Unstructured | undefined> => {
    const { meta, owned } = target;
    const identity = identityOf(meta);
    if (target.error) throw target.error;
    if (complete.has(identity)) return undefined;
    if (work.spec?.executor) await checkExecutor(client, work.spec.executor, target, signal);
    const claim = async (live: Unstructured | undefined, fieldManager?: string): Promise<void> => {
      const held = record.claims.get(identity);
      if (!owned || (live && live.metadata?.uid === listed.get(identity)?.uid)) return;
      if (held && (!fieldManager || held.fieldManager === fieldManager)) return;
      // Those of later manifests go into the same write.
      const claims = new Map([
        ...claimsFor(targets, listed).map((each) => [identityOf(each), each] as const),
        ...record.claims,
      ]);
      await record.setClaims([...claims.set(identity, { ...entryFor(meta), fieldManager }).values()]);
    };
    return applyTarget(target, {
      resource: resourceAt(client, meta),
      owner: record.owner,
      listed: listed.has(identity),
      appliedVersion: earlier?.[meta.ordinal]?.version,
      claim,
      signal,
    });
  };

  const outcomes: Outcome[] = [];
  const objects: (Unstructured | undefined)[] = [];
  for (const target of inApplyOrder(targets)) {
    const { meta } = target;
    try {
      const object = (objects[meta.ordinal] = await applyOne(target));
      outcomes[meta.ordinal] = { meta, version: object && versionOf(object) };
    } catch (error) {
      signal.throwIfAborted();
      // A 404 that names no object means that the kind itself has gone.
      if (hasCode(error, "NOT_FOUND") && error instanceof ApiError && !error.status.details?.name)
        client.discovery.forget(target.manifest.apiVersion!);
      outcomes[meta.ordinal] = { meta, error };
    }
  }
  return { outcomes, objects };
}
