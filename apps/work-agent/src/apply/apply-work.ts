import { ApiError, hasCode, type Client, type Unstructured } from "@kubeloom/client";
import { findCondition } from "@kubeloom/controller";
import type { ManifestWork, ResourceMeta } from "@kubeloom/manifest-work";
import { identityOf } from "../manifest-config.ts";
import { claimer } from "../record/claims.ts";
import type { WorkRecord } from "../record/record.ts";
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

/** Applies each manifest in turn. One failure does not stop the rest. `earlier` is the last pass over this same spec. */
export async function applyWork(
  client: Client,
  work: ManifestWork,
  targets: readonly Target[],
  record: WorkRecord,
  earlier: readonly Outcome[] | undefined,
  signal: AbortSignal,
): Promise<Applied> {
  const listed = new Set(record.listed.map(identityOf));
  const complete = new Set(
    work.status?.resourceStatus?.manifests
      ?.filter(({ conditions }) => findCondition(conditions, "Complete")?.status === "True")
      .map(({ resourceMeta }) => identityOf(resourceMeta)),
  );

  const claim = claimer(client, record, targets, { lookAhead: work.spec?.executor === undefined, signal });

  const applyOne = async (target: Target): Promise<Unstructured | undefined> => {
    const { meta } = target;
    const identity = identityOf(meta);
    if (target.error) throw target.error;
    if (complete.has(identity)) return undefined;
    if (work.spec?.executor) await checkExecutor(client, work.spec.executor, target, signal);
    return applyTarget(target, {
      resource: resourceAt(client, meta),
      owner: record.owner,
      listed: listed.has(identity),
      appliedVersion: earlier?.[meta.ordinal]?.version,
      claim: (live) => claim(target, live),
      signal,
    });
  };

  const outcomes: Outcome[] = [];
  const objects: (Unstructured | undefined)[] = [];
  for (const target of inApplyOrder(targets)) {
    const { meta } = target;
    try {
      const object = await applyOne(target);
      objects[meta.ordinal] = object;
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
