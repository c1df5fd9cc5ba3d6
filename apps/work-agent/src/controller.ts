import type { Client } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import { Controller, hasFinalizer, type ControllerRunOptions, type Filter, type Logger } from "@kubeloom/controller";
import { InformerPool } from "@kubeloom/informer";
import { WORK_FINALIZER, type ManifestWork } from "@kubeloom/manifest-work";
import { ObjectReader } from "@kubeloom/object-reader";
import { exponentialBackoff } from "@kubeloom/workqueue";
import { RECORDS, type AppliedManifestWork } from "./api.ts";
import type { WorkDriver } from "./drivers/driver.ts";
import { Reconciler } from "./reconciler.ts";

export interface Settings {
  /** Marks this agent's records. The default is the hub hash. */
  readonly agentId?: string | undefined;
  /** How many works are handled at once. The default is 32. */
  readonly concurrency?: number | undefined;
  /** Objects are polled after this long, plus up to 90%. The default is 10 s. */
  readonly statusIntervalMs?: number | undefined;
  /** An unchanged work is applied again after this long, plus up to 50%. The default is 4 minutes. */
  readonly reapplyIntervalMs?: number | undefined;
  /** The default is one hour. */
  readonly evictionGraceMs?: number | undefined;
  /** The most informers for `Watch` feedback. The default is 50. */
  readonly maxWatches?: number | undefined;
  /** The feature gate RawFeedbackJsonString. */
  readonly rawJsonFeedback?: boolean | undefined;
  /** The default is 1024. */
  readonly maxRawJsonBytes?: number | undefined;
}

/** Skips the agent's own writes to a work. */
const workChanged: Filter<ManifestWork> = ({ object, previous }) =>
  !previous ||
  object.spec !== previous.spec ||
  !hasFinalizer(object, WORK_FINALIZER) ||
  (["generation", "labels", "deletionTimestamp"] as const).some(
    (key) => object.metadata?.[key] !== previous.metadata?.[key],
  );

const recordChanged: Filter<AppliedManifestWork> = ({ object, previous }) =>
  !previous || object.metadata?.generation !== previous.metadata?.generation;

/** Queues works and their records for the reconciler. */
export class WorkController extends Controller {
  readonly #spoke: Client;
  readonly #driver: WorkDriver;
  readonly #settings: Settings & { readonly logger: Logger };
  #reconciler: Reconciler | undefined;

  constructor(spoke: Client, driver: WorkDriver, settings: Settings & { readonly logger: Logger }) {
    const { logger } = settings;
    super({
      name: "manifestwork",
      pool: new InformerPool(spoke, {
        managedFields: "drop",
        onError: (err) => logger.error({ err }, "Cannot follow the spoke's AppliedManifestWorks"),
      }),
      logger,
      concurrency: settings.concurrency ?? 32,
      rateLimiter: exponentialBackoff({ baseMs: 10, maxMs: 10_000 }),
      reconcile: (key, { signal }) => this.#reconciler!.reconcile(key, signal),
    });
    this.#spoke = spoke;
    this.#driver = driver;
    this.#settings = settings;
    this.watch(RECORDS, (record) => record.metadata!.name, { filter: recordChanged });
  }

  override async run(options?: ControllerRunOptions): Promise<void> {
    const settings = this.#settings;
    const { logger } = settings;
    const driver = this.#driver;
    // A replica that lost the hub while it waited to lead would undo what the last leader has applied since.
    while (driver.works.status?.state === "stale") {
      if (options?.signal?.aborted || options?.drain?.aborted) return;
      await sleep(100);
    }
    const reader = new ObjectReader(this.#spoke, {
      maxInformers: settings.maxWatches,
      onChange: (key) => this.trigger(key, { priority: 1 }),
      onFallback: ({ reason, path, error: err }) => logger.error({ reason, path, err }, "Polling instead of watching"),
    });
    const reconciler = new Reconciler({
      spoke: this.#spoke,
      records: this.pool!.lease(RECORDS),
      reader,
      driver,
      agentId: settings.agentId || driver.hubHash,
      feedback: { rawJson: settings.rawJsonFeedback ?? false, maxRawBytes: settings.maxRawJsonBytes ?? 1024 },
      statusIntervalMs: settings.statusIntervalMs ?? 10_000,
      reapplyIntervalMs: settings.reapplyIntervalMs ?? 240_000,
      evictionGraceMs: settings.evictionGraceMs ?? 3_600_000,
      logger,
    });
    this.#reconciler = reconciler;
    this.watch(driver.works, (work) => reconciler.keyOf(work.metadata!.name!), { filter: workChanged });
    await super.run(options).finally(() => reader.stop());
  }
}
