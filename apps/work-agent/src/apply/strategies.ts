import { isDeepStrictEqual } from "node:util";
import { ApiError, hasCode, retryOnConflict } from "@kubeloom/client";
import type { KubeObject, OwnerReference, Resource, Unstructured } from "@kubeloom/client";
import { isObject } from "@kubeloom/client/internal";
import { without } from "../json.ts";
import { SPEC_HASH, specHash, withoutIgnored } from "./ignore-fields.ts";
import { contentOf, isReplaceable, objectToCreate, objectToUpdate } from "./merge.ts";
import { ownersWith, setOwner } from "./owners.ts";
import { fieldManagerOf, InvalidManifest, type Target } from "./targets.ts";

export interface ApplyContext {
  readonly resource: Resource<Unstructured>;
  readonly owner: OwnerReference;
  /** Whether the record lists the object. One that it does not is probably new, so it is created without a read. */
  readonly listed: boolean;
  /** The `versionOf` the object after the last apply of this same manifest. */
  readonly appliedVersion: string | undefined;
  /** Must finish before a write that may give the record an object. `live` is undefined if that write creates it. */
  claim(live: Unstructured | undefined): Promise<void>;
  readonly signal: AbortSignal;
}

/** Changes whenever anything but the object's status or metadata does. */
export function versionOf({ metadata = {} }: KubeObject): string {
  return `${metadata.uid} ${metadata.generation ?? metadata.resourceVersion}`;
}

async function create({ meta, manifest, owned }: Target, context: ApplyContext): Promise<Unstructured> {
  const object = objectToCreate(meta, manifest, owned ? [context.owner] : []);
  await context.claim(undefined);
  return context.resource.create(object, { signal: context.signal });
}

/** Creates the object, or else hands the live one to `change`, and again if another writer gets in between. */
function createOrChange(
  target: Target,
  context: ApplyContext,
  change: (live: Unstructured) => Promise<Unstructured>,
): Promise<Unstructured> {
  const { resource, signal } = context;
  let readFirst = context.listed;
  return retryOnConflict(
    async () => {
      let live = readFirst ? await resource.find(target.meta, { signal }) : undefined;
      readFirst = true;
      try {
        if (!live) return await create(target, context);
      } catch (error) {
        // The server validates before it looks, so any refusal may be about an object that exists.
        if (error instanceof ApiError) live = await resource.find(target.meta, { signal });
        if (!live) throw error;
      }
      await context.claim(live);
      return change(live);
    },
    { signal },
  );
}

/** Deletes an object of ours and creates it anew, once the server has said that it would take the new one. */
async function replace(live: Unstructured, wanted: Unstructured, context: ApplyContext): Promise<Unstructured> {
  const { resource, signal } = context;
  const { uid, resourceVersion } = live.metadata ?? {};
  const fresh = { ...wanted, metadata: without(wanted.metadata ?? {}, "uid", "resourceVersion", "managedFields") };
  await resource.create(fresh, { dryRun: true, signal }).catch((error: unknown) => {
    if (!hasCode(error, "ALREADY_EXISTS")) throw error;
  });
  await context.claim(undefined);
  await resource.delete(live, { preconditions: { uid, resourceVersion }, signal });
  return resource.create(fresh, { signal });
}

function update(target: Target, context: ApplyContext): Promise<Unstructured> {
  const { resource, owner, signal } = context;
  return createOrChange(target, context, async (live) => {
    const wanted = objectToUpdate(target.meta, target.manifest, live, ownersWith(live, owner, target.owned));
    // The server adds defaults, so content that we wrote may never equal the manifest.
    const sameContent =
      context.appliedVersion === versionOf(live) || isDeepStrictEqual(contentOf(wanted), contentOf(live));
    if (sameContent && isDeepStrictEqual(wanted.metadata, live.metadata)) return live;
    try {
      return await resource.update(wanted, { signal });
    } catch (error) {
      const ours = live.metadata?.ownerReferences?.some(({ uid }) => uid === owner.uid);
      if (ours && hasCode(error, "INVALID") && isReplaceable(target.meta)) return replace(live, wanted, context);
      throw error;
    }
  });
}

/** A null `creationTimestamp`, which Go's types write into every template, makes each apply count as a change. */
function withoutNullTimes(value: unknown, key?: string): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutNullTimes(item));
  if (!isObject(value)) return value;
  const kept = key === "metadata" && value.creationTimestamp === null ? without(value, "creationTimestamp") : value;
  return Object.fromEntries(Object.entries(kept).map(([name, each]) => [name, withoutNullTimes(each, name)]));
}

async function serverSideApply(target: Target, context: ApplyContext): Promise<Unstructured> {
  const { resource, signal } = context;
  const { force, ignoreFields } = target.config.updateStrategy?.serverSideApply ?? {};
  const fieldManager = fieldManagerOf(target);
  let wanted = withoutNullTimes(target.manifest) as Unstructured;
  const withoutIgnoredFields = ignoreFields?.length ? withoutIgnored(wanted, ignoreFields) : undefined;
  const live = await resource.find(target.meta, { signal });
  let unchanged = live && context.appliedVersion === versionOf(live) && hasMetadataOf(live, wanted);
  if (withoutIgnoredFields) {
    const hash = specHash(withoutIgnoredFields);
    // Ignored fields are sent only to create the object.
    const { metadata, ...content } = live ? withoutIgnoredFields : wanted;
    wanted = { ...content, metadata: { ...metadata, annotations: { ...metadata?.annotations, [SPEC_HASH]: hash } } };
    unchanged = live?.metadata?.annotations?.[SPEC_HASH] === hash;
  }
  await context.claim(live);
  if (live && unchanged) return setOwnerRetrying(live, target, context);
  const applied = await resource.apply(wanted, { fieldManager, force, signal }).catch((error: unknown) => {
    throw hasCode(error, "CONFLICT") ? new InvalidManifest((error as ApiError).status.message) : error;
  });
  return setOwnerRetrying(applied, target, context);
}

/** Sets the owner on the object at hand, and after a conflict on a fresh read of it. */
function setOwnerRetrying(object: Unstructured, target: Target, context: ApplyContext): Promise<Unstructured> {
  const { resource, owner, signal } = context;
  let isFirstTry = true;
  return retryOnConflict(
    async () => {
      const current = isFirstTry ? object : await resource.get(target.meta, { signal });
      isFirstTry = false;
      return setOwner(resource, current, owner, target.owned, signal);
    },
    { signal },
  );
}

/** Whether the live object has all of the metadata that the manifest gives. */
function hasMetadataOf({ metadata: live = {} }: Unstructured, { metadata: wanted = {} }: Unstructured): boolean {
  return Object.entries(wanted).every(([key, value]: [string, unknown]) => {
    const there: unknown = live[key as keyof typeof live];
    return isDeepStrictEqual(there, isObject(value) && isObject(there) ? { ...there, ...value } : value);
  });
}

/** Applies one manifest by its strategy. Gives the object, unless the strategy does not touch it. */
export async function applyTarget(target: Target, context: ApplyContext): Promise<Unstructured | undefined> {
  switch (target.config.updateStrategy?.type) {
    case "ReadOnly":
      return undefined;
    case "CreateOnly":
      return createOrChange(target, context, (live) =>
        setOwner(context.resource, live, context.owner, target.owned, context.signal),
      );
    case "ServerSideApply":
      return serverSideApply(target, context);
    default:
      return update(target, context);
  }
}
