import { loadConfig, onAbort, type Client } from "@kubeloom/client";
import { Controller, hasFinalizer, runOperator } from "@kubeloom/controller";
import type { Filter, LeaderOptions, Logger } from "@kubeloom/controller";
import { InformerPool } from "@kubeloom/informer";
import { ObjectReader } from "@kubeloom/object-reader";
import { exponentialBackoff } from "@kubeloom/workqueue";
import { RECORDS, WORK_FINALIZER, type AppliedManifestWork, type ManifestWork } from "./api.ts";
import { AgentClient, type RateLimit } from "./client.ts";
import type { CreateDriver, WorkDriver } from "./drivers/driver.ts";
import { createKubeDriver } from "./drivers/kube.ts";
import { Reconciler } from "./reconciler.ts";

export interface AgentOptions {
  readonly clusterName: string;
  /** A path. The default is the usual kubeconfig, else this pod's service account. */
  readonly spokeKubeconfig?: string | undefined;
  /** The default is "kube". */
  readonly driver?: "kube" | "mqtt" | CreateDriver | undefined;
  /** The path of the hub's kubeconfig, or of the MQTT config. */
  readonly config: string;
  /** Marks this agent's records. The default is the hub hash. */
  readonly agentId?: string | undefined;
  readonly clientId?: string | undefined;
  /** How many works are handled at once. The default is 32. */
  readonly workers?: number | undefined;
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
  /** There is none by default: the servers' own flow control sets the pace. */
  readonly spokeRateLimit?: RateLimit | undefined;
  readonly hubRateLimit?: RateLimit | undefined;
  /** Off unless set. The Lease is on the spoke, unless `kubeconfig` names another cluster. */
  readonly leaderElection?:
    | (Pick<LeaderOptions, "namespace" | "leaseDurationMs" | "renewDeadlineMs" | "retryPeriodMs"> & {
        readonly kubeconfig?: string | undefined;
      })
    | undefined;
  /** Serves /healthz, /readyz and /metrics. */
  readonly listen?: { readonly host?: string | undefined; readonly port: number } | undefined;
  /** The default says nothing. */
  readonly logger?: Logger | undefined;
  /** Stops the agent. */
  readonly signal?: AbortSignal | undefined;
}

export interface Agent extends AsyncDisposable {
  readonly hubHash: string;
  /** Settles when the agent has ended. It rejects if leadership is lost. */
  readonly done: Promise<void>;
  /** Lets the steps in progress finish, and closes everything. */
  stop(): Promise<void>;
}

/** Upstream's name for it, so that the two agents never run side by side. */
const LEASE_NAME = "work-agent-lock";
const SILENT: Logger = { debug() {}, info() {}, error() {} };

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

async function driverFactory({ driver = "kube" }: AgentOptions): Promise<CreateDriver> {
  if (driver === "mqtt") return (await import("./drivers/mqtt.ts")).createMqttDriver;
  return driver === "kube" ? createKubeDriver : driver;
}

function controllerFor(
  spoke: Client,
  driver: WorkDriver,
  options: AgentOptions,
  logger: Logger,
): { controller: Controller; reader: ObjectReader } {
  const pool = new InformerPool(spoke, {
    managedFields: "drop",
    onError: (err) => logger.error({ err }, "Cannot follow the spoke's AppliedManifestWorks"),
  });
  const records = pool.lease(RECORDS);
  const reader = new ObjectReader(spoke, {
    maxInformers: options.maxWatches,
    onChange: (key) => controller.trigger(key, { priority: 1 }),
    onFallback: ({ reason, path, error: err }) => logger.error({ reason, path, err }, "Polling instead of watching"),
  });
  const reconciler = new Reconciler({
    spoke,
    records,
    reader,
    driver,
    agentId: options.agentId || driver.hubHash,
    feedback: { rawJson: options.rawJsonFeedback ?? false, maxRawBytes: options.maxRawJsonBytes ?? 1024 },
    statusIntervalMs: options.statusIntervalMs ?? 10_000,
    reapplyIntervalMs: options.reapplyIntervalMs ?? 240_000,
    evictionGraceMs: options.evictionGraceMs ?? 3_600_000,
    logger,
  });
  const controller: Controller = new Controller({
    name: "manifestwork",
    pool,
    logger,
    concurrency: options.workers ?? 32,
    rateLimiter: exponentialBackoff({ baseMs: 10, maxMs: 10_000 }),
    reconcile: (key, { signal }) => reconciler.reconcile(key, signal),
  });
  controller.watch(driver.works, (work) => reconciler.keyOf(work.metadata!.name!), { filter: workChanged });
  controller.watch<AppliedManifestWork>(records, (record) => record.metadata!.name, { filter: recordChanged });
  return { controller, reader };
}

/** Starts an agent in this process. It rejects for a bad config file, and waits for neither hub nor spoke. */
export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { clusterName, config, agentId, clientId, leaderElection, logger = SILENT } = options;
  const clientFor = async (kubeconfig: string | undefined, limit?: RateLimit): Promise<Client> =>
    new AgentClient(await loadConfig({ kubeconfig }), limit);
  const spoke = await clientFor(options.spokeKubeconfig, options.spokeRateLimit);
  const leaseClient = leaderElection && (await clientFor(leaderElection.kubeconfig ?? options.spokeKubeconfig));
  const driver = await (
    await driverFactory(options)
  )({ config, clusterName, agentId, clientId, rateLimit: options.hubRateLimit, logger });
  const stopping = new AbortController();
  const unlisten = onAbort(options.signal, () => stopping.abort());

  const run = async (): Promise<void> => {
    const { controller, reader } = controllerFor(spoke, driver, options, logger);
    await runOperator({
      controllers: [controller],
      pools: driver.pool ? [driver.pool] : [],
      leaderElection: leaderElection && { ...leaderElection, name: LEASE_NAME, client: leaseClient },
      problems: () => driver.problems?.() ?? [],
      ...options.listen,
      logger,
      signal: stopping.signal,
    }).finally(() => reader.stop());
  };
  const done = run().finally(() => {
    unlisten();
    return Promise.all([driver.stop(), spoke.close(), leaseClient?.close()]);
  });
  const stop = (): Promise<void> => {
    stopping.abort();
    return done;
  };
  return { hubHash: driver.hubHash, done, stop, [Symbol.asyncDispose]: stop };
}
