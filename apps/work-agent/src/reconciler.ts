import { isDeepStrictEqual } from "node:util";
import { ApiError, hasCode, type Client } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import { findCondition, hasFinalizer, type Logger, type ReconcileResult } from "@kubeloom/controller";
import type { Cache } from "@kubeloom/informer";
import { WORK_FINALIZER, type ManifestWork, type ResourceMeta } from "@kubeloom/manifest-work";
import type { ObjectReader, Reading } from "@kubeloom/object-reader";
import { readingOf, serverMessage } from "@kubeloom/object-reader/internal";
import { exponentialBackoff } from "@kubeloom/workqueue";
import { RECORDS, type AppliedManifestWork } from "./api.ts";
import { applyWork, type Outcome } from "./apply/apply-work.ts";
import { NOT_ALLOWED_RETRY_MS, NotAllowed } from "./apply/executor.ts";
import { InvalidManifest, resolveTargets } from "./apply/targets.ts";
import type { WorkDriver } from "./drivers/driver.ts";
import { inBatches } from "./in-batches.ts";
import { configFinder, identityOf, type Config } from "./manifest-config.ts";
import { claimsFor } from "./record/claims.ts";
import { inventoryOf, type Inventory } from "./record/inventory.ts";
import { WorkRecord } from "./record/record.ts";
import { settleRecord } from "./record/remove.ts";
import { evict, retireRecord } from "./record/retire.ts";
import { whyRefused } from "./spec-check.ts";
import type { FeedbackOptions } from "./status/feedback.ts";
import { reportStatus } from "./status/reporter.ts";
import { generationOf, type Pass } from "./status/work-status.ts";

/** From this grace period on, eviction is off, as it is upstream. */
const NEVER_MS = 100 * 365 * 24 * 3_600_000;
const applyBackoff = exponentialBackoff({ baseMs: 100 });
const removalBackoff = exponentialBackoff({ baseMs: 50, maxMs: 5000 });

export interface ReconcilerParts {
  readonly spoke: Client;
  readonly records: Cache<AppliedManifestWork>;
  readonly reader: ObjectReader;
  readonly driver: WorkDriver;
  readonly agentId: string;
  readonly feedback: FeedbackOptions;
  readonly statusIntervalMs: number;
  readonly reapplyIntervalMs: number;
  readonly evictionGraceMs: number;
  readonly logger: Logger;
}

/** What is remembered of one version of a work. A restart loses it, at the price of one more apply. */
interface Progress {
  /** The parts of the work whose change starts afresh. */
  readonly version: readonly unknown[];
  /** Why the work cannot be applied at all, if so. */
  readonly refusal: string | undefined;
  readonly configFor: (meta: ResourceMeta) => Config;
  pass?: Pass;
  /** What the record is to list. It is cleared once the record does. */
  inventory?: Inventory | undefined;
  /** The record that the last apply was made under. Under any other, the work is applied again. */
  recordUid?: string | undefined;
  /** When the next apply and the next poll are due, by `performance.now()`. */
  applyAt: number;
  pollAt: number;
  applyFailures: number;
}

const jittered = (ms: number, factor: number): number => ms * (1 + Math.random() * factor);

/** All that happens to one work and its record, one step at a time. The key is the record's name. */
export class Reconciler {
  readonly #parts: ReconcilerParts;
  readonly #progress = new Map<string, Progress>();
  /** How often in a row a key has found objects that are not gone yet. */
  readonly #removalChecks = new Map<string, number>();

  constructor(parts: ReconcilerParts) {
    this.#parts = parts;
  }

  keyOf(workName: string): string {
    return `${this.#parts.driver.hubHash}-${workName}`;
  }

  async reconcile(key: string, signal: AbortSignal): Promise<ReconcileResult> {
    const { spoke, records, driver, agentId } = this.#parts;
    const prefix = this.keyOf("");
    const work = key.startsWith(prefix) ? driver.get(key.slice(prefix.length)) : undefined;
    if (work?.metadata?.deletionTimestamp) return this.#finalize(key, work, signal);
    const record = records.get(key);
    if (work && !record?.metadata?.deletionTimestamp) return this.#maintain(key, work, record, signal);

    this.#forget(key);
    if (!record || (!work && record.spec?.agentID !== agentId)) {
      this.#removalChecks.delete(key);
      return;
    }
    if (record.metadata?.deletionTimestamp) {
      const gone = await retireRecord(spoke, record, work?.spec?.deleteOption, signal);
      return this.#requeueUnlessGone(key, gone);
    }
    const { evictionGraceMs } = this.#parts;
    const stray = new WorkRecord(spoke, record, signal);
    if (evictionGraceMs >= NEVER_MS) return stray.setEvictionStart(undefined);
    const namesake = this.#progress.get(this.keyOf(record.spec.manifestWorkName));
    const superseded = namesake?.pass?.outcomes !== undefined;
    return { requeueAfterMs: await evict(stray, driver, { graceMs: evictionGraceMs, superseded }, signal) };
  }

  #forget(key: string): void {
    this.#progress.delete(key);
    this.#parts.reader.release(key);
  }

  /** When to look again for objects that are on their way out. */
  #requeueUnlessGone(key: string, gone: boolean): { requeueAfterMs: number } | undefined {
    if (gone) {
      this.#removalChecks.delete(key);
      return undefined;
    }
    const checks = (this.#removalChecks.get(key) ?? 0) + 1;
    this.#removalChecks.set(key, checks);
    return { requeueAfterMs: removalBackoff(checks, key) };
  }

  #progressOf(key: string, work: ManifestWork): Progress {
    const { uid, generation, labels } = work.metadata ?? {};
    const version = [uid, generation, labels, work.spec];
    const known = this.#progress.get(key);
    if (known && isDeepStrictEqual(known.version, version)) return known;
    const refusal = whyRefused(work.spec ?? {});
    const configFor = configFinder(refusal ? [] : (work.spec?.manifestConfigs ?? []));
    const fresh: Progress = { version, refusal, configFor, applyAt: 0, pollAt: 0, applyFailures: 0 };
    this.#progress.set(key, fresh);
    return fresh;
  }

  async #finalize(key: string, work: ManifestWork, signal: AbortSignal): Promise<ReconcileResult> {
    const { spoke, driver, reader, logger } = this.#parts;
    reader.release(key);
    const { configFor } = this.#progressOf(key, work);
    // A status that the hub will never take, such as one that is too large, must not hold the deletion up.
    const report = (latest: ManifestWork): Promise<ManifestWork | undefined> =>
      reportStatus(this.#parts, latest, { pass: undefined, configFor, poll: true }, signal).catch((error: unknown) => {
        if (!(error instanceof ApiError) || error.code === "CONFLICT") throw error;
        logger.error(
          { work: work.metadata?.name, status: error.statusCode },
          "The hub refused a deleting work's status",
        );
        return latest;
      });
    const record = await spoke.resource(RECORDS).find({ name: key }, { signal });
    let current: ManifestWork | undefined = work;
    if (record) {
      if (!findCondition(work.status?.conditions, "Deleting")) current = await report(work);
      const gone = await retireRecord(spoke, record, work.spec?.deleteOption, signal);
      if (current) current = await report(current);
      if (!gone) return this.#requeueUnlessGone(key, false);
    }
    if (current) await driver.finishDeletion(current, { signal });
  }

  async #maintain(
    key: string,
    cached: ManifestWork,
    object: AppliedManifestWork | undefined,
    signal: AbortSignal,
  ): Promise<ReconcileResult> {
    const { spoke, driver, reader, agentId, statusIntervalMs } = this.#parts;
    const work = hasFinalizer(cached, WORK_FINALIZER) ? cached : await driver.addFinalizer(cached, { signal });
    if (!work || work.metadata?.deletionTimestamp) return;
    const progress = this.#progressOf(key, work);
    let record = object && new WorkRecord(spoke, object, signal);
    await record?.setSpec({ hubHash: driver.hubHash, agentID: agentId, manifestWorkName: work.metadata!.name! });
    await record?.setEvictionStart(undefined);

    let readings: Reading[] | undefined;
    const complete = findCondition(work.status?.conditions, "Complete")?.status === "True";
    const applyDue = performance.now() >= progress.applyAt || progress.recordUid !== object?.metadata?.uid;
    if (complete || progress.refusal) {
      if (!complete) progress.pass = { generation: generationOf(work), refusal: progress.refusal };
      const metas = work.status?.resourceStatus?.manifests?.map(({ resourceMeta }) => resourceMeta) ?? [];
      reader.replace(
        key,
        metas.filter((meta) => meta.resource && progress.configFor(meta).feedbackScrapeType === "Watch"),
      );
    } else if (applyDue) {
      ({ record, readings } = await this.#apply(key, work, record, progress, signal));
    }

    // The record goes first, so that `Applied` means listed and pruned. If that fails, the status is still written.
    const [settled] = await Promise.allSettled([this.#settle(record, progress, signal)]);

    const { pollAt } = progress;
    const poll = readings !== undefined || performance.now() >= pollAt;
    // If the write fails, what was read for it is read again.
    progress.pollAt = 0;
    await reportStatus(
      this.#parts,
      work,
      { pass: progress.pass, configFor: progress.configFor, readings, poll },
      signal,
    );
    progress.pollAt = poll ? performance.now() + jittered(statusIntervalMs, 0.9) : pollAt;

    if (settled.status === "rejected") throw settled.reason;
    const nextAt = Math.min(progress.pollAt, complete || progress.refusal ? Infinity : progress.applyAt);
    const removalMs = this.#requeueUnlessGone(key, settled.value)?.requeueAfterMs ?? Infinity;
    const nextMs = Math.max(1, Math.ceil(nextAt - performance.now()));
    return { requeueAfterMs: Math.min(removalMs, nextMs) };
  }

  /** Makes the record list what the last apply left. Resolves to whether all that is to be removed is gone. */
  async #settle(record: WorkRecord | undefined, progress: Progress, signal: AbortSignal): Promise<boolean> {
    if (record && progress.inventory) {
      const { wanted, fateOf } = progress.inventory;
      const allGone = await settleRecord(this.#parts.spoke, record, wanted, fateOf, signal);
      if (!allGone) return false;
    }
    progress.inventory = undefined;
    return true;
  }

  async #apply(
    key: string,
    work: ManifestWork,
    existing: WorkRecord | undefined,
    progress: Progress,
    signal: AbortSignal,
  ): Promise<{ record?: WorkRecord; readings?: Reading[] }> {
    const { spoke, driver, reader, agentId, logger } = this.#parts;
    const { name = "", labels } = work.metadata ?? {};
    const generation = generationOf(work);
    const targets = await resolveTargets(spoke, work.spec ?? {}, signal);
    reader.replace(
      key,
      targets.filter(({ config }) => config.feedbackScrapeType === "Watch").map(({ meta }) => meta),
    );

    let record = existing;
    try {
      const spec = { hubHash: driver.hubHash, agentID: agentId, manifestWorkName: name };
      record ??= await WorkRecord.create(spoke, { metadata: { name: key, labels }, spec }, claimsFor(targets), signal);
    } catch (error) {
      if (signal.aborted || hasCode(error, "ALREADY_EXISTS")) throw error;
      logger.error({ work: name, err: error }, "Cannot create the AppliedManifestWork");
      progress.pass = { generation, refusal: serverMessage(error) };
      progress.recordUid = undefined;
      this.#scheduleApply(progress, [error]);
      return {};
    }

    const { outcomes, objects } = await applyWork(spoke, work, targets, record, progress.pass?.outcomes, signal);
    const readings = await inBatches(outcomes, async ({ meta }, at) =>
      objects[at] ? readingOf(objects[at]) : reader.get(meta, { signal }),
    );
    this.#logFailures(name, outcomes, progress.pass?.outcomes);
    progress.pass = { generation, outcomes };
    progress.inventory = inventoryOf(outcomes, readings, work.spec?.deleteOption);
    progress.recordUid = record.object.metadata?.uid;
    this.#scheduleApply(
      progress,
      outcomes.map(({ error }) => error),
    );
    return { record, readings };
  }

  #scheduleApply(progress: Progress, errors: readonly unknown[]): void {
    const refused = errors.some((error) => error instanceof NotAllowed);
    const failed = errors.some((error) => error && !(error instanceof InvalidManifest || error instanceof NotAllowed));
    progress.applyFailures = failed ? progress.applyFailures + 1 : 0;
    const delayMs = Math.min(
      jittered(this.#parts.reapplyIntervalMs, 0.5),
      refused ? NOT_ALLOWED_RETRY_MS : Infinity,
      failed ? applyBackoff(progress.applyFailures, undefined) : Infinity,
    );
    progress.applyAt = performance.now() + delayMs;
  }

  /** The error itself stays out of the log: a server's refusal can quote a Secret. */
  #logFailures(work: string, outcomes: readonly Outcome[], earlier: readonly Outcome[] | undefined): void {
    for (const { meta, error } of outcomes) {
      if (error === undefined || messageOf(error) === messageOf(earlier?.[meta.ordinal]?.error)) continue;
      const fields = { work, ordinal: meta.ordinal, object: identityOf(meta) };
      this.#parts.logger.error(fields, "Cannot apply a manifest; its Applied condition says why");
    }
  }
}
