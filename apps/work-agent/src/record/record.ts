import type { Client, OwnerReference, Resource } from "@kubeloom/client";
import { isObject, parseJson } from "@kubeloom/client/internal";
import { mergePatch, ownerReference } from "@kubeloom/controller";
import { RECORD_FINALIZER, RECORDS, type AppliedManifestWork, type AppliedResource } from "../api.ts";
import { identityOf } from "../manifest-config.ts";

const CLAIMS = "kubeloom/claims";
const ORDER = ["group", "version", "resource", "namespace", "name"] as const;

/**
 * An object that the record may own without listing it. A claim is stored before the write that it is about, and
 * dropped once the object is listed, so no object is forgotten wherever the agent is killed.
 */
export interface Claim extends AppliedResource {
  /** The object was absent, and this manager's server-side apply was to create it. The owner follows in a second write. */
  readonly fieldManager?: string;
}

export function entryFor({ group = "", version, resource, namespace = "", name }: AppliedResource): AppliedResource {
  return { group, version, resource, namespace, name };
}

function claimsIn(text: string | undefined): Claim[] {
  try {
    return parseJson<Claim[]>(text ?? "[]", "The claims").filter(
      (claim) => isObject(claim) && claim.resource && claim.version && claim.name,
    );
  } catch {
    // Someone has edited the annotation. The listed objects are still known.
    return [];
  }
}

const claimsText = (claims: readonly Claim[]): string | undefined =>
  claims.length > 0 ? JSON.stringify(claims) : undefined;

function inOrder(a: AppliedResource, b: AppliedResource): number {
  for (const field of ORDER) {
    const left = a[field] ?? "";
    const right = b[field] ?? "";
    if (left !== right) return left < right ? -1 : 1;
  }
  return 0;
}

/** One AppliedManifestWork during one reconcile. Each write rejects with CONFLICT if another writer came first. */
export class WorkRecord {
  readonly #records: Resource<AppliedManifestWork>;
  readonly #signal: AbortSignal;
  #object: AppliedManifestWork;
  #claims: Map<string, Claim> | undefined;

  constructor(client: Client, object: AppliedManifestWork, signal: AbortSignal) {
    this.#records = client.resource(RECORDS);
    this.#object = object;
    this.#signal = signal;
  }

  static async create(
    client: Client,
    { metadata, spec }: AppliedManifestWork,
    claims: readonly Claim[],
    signal: AbortSignal,
  ): Promise<WorkRecord> {
    const text = claimsText(claims);
    const full = { ...metadata, finalizers: [RECORD_FINALIZER], ...(text && { annotations: { [CLAIMS]: text } }) };
    return new WorkRecord(client, await client.resource(RECORDS).create({ metadata: full, spec }, { signal }), signal);
  }

  get object(): AppliedManifestWork {
    return this.#object;
  }

  get owner(): OwnerReference {
    return ownerReference(this.#object, { controller: false });
  }

  get listed(): readonly AppliedResource[] {
    return this.#object.status?.appliedResources ?? [];
  }

  /** By `identityOf`. */
  get claims(): ReadonlyMap<string, Claim> {
    this.#claims ??= new Map(
      claimsIn(this.#object.metadata?.annotations?.[CLAIMS]).map((each) => [identityOf(each), each]),
    );
    return this.#claims;
  }

  async #patch(patch: { metadata?: object; spec?: unknown; status?: unknown }): Promise<void> {
    const { uid, resourceVersion } = this.#object.metadata ?? {};
    const guarded = { ...patch, metadata: { ...patch.metadata, uid, resourceVersion } };
    const subresource = patch.status ? "status" : undefined;
    this.#object = await this.#records.patch(this.#object, guarded, { subresource, signal: this.#signal });
    this.#claims = undefined;
  }

  async setClaims(claims: readonly Claim[]): Promise<void> {
    const text = claimsText(claims);
    if (text !== this.#object.metadata?.annotations?.[CLAIMS])
      await this.#patch({ metadata: { annotations: { [CLAIMS]: text ?? null } } });
  }

  async setSpec(wanted: AppliedManifestWork["spec"]): Promise<void> {
    const spec = mergePatch(this.#object.spec, { ...this.#object.spec, ...wanted });
    if (spec) await this.#patch({ spec });
  }

  async #setStatus(change: AppliedManifestWork["status"]): Promise<void> {
    const before = this.#object.status ?? {};
    const status = mergePatch(before, { ...before, ...change });
    if (status) await this.#patch({ status });
  }

  setListed(entries: readonly AppliedResource[]): Promise<void> {
    return this.#setStatus({ appliedResources: entries.length > 0 ? entries.toSorted(inOrder) : undefined });
  }

  setEvictionStart(evictionStartTime: string | undefined): Promise<void> {
    return this.#setStatus({ evictionStartTime });
  }

  /** Begins the record's deletion. Its finalizer holds it until its objects are gone. */
  async delete(): Promise<void> {
    const { uid, resourceVersion } = this.#object.metadata ?? {};
    await this.#records.delete(this.#object, { preconditions: { uid, resourceVersion }, signal: this.#signal });
  }
}
