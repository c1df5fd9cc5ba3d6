import type { Client } from "@kubeloom/client";
import { abortable, onAbort, timerMs } from "@kubeloom/client/internal";
import { onTermination } from "@kubeloom/command";
import { checkOptions } from "@kubeloom/indexer/internal";
import type { InformerPool } from "@kubeloom/informer";
import type { Registry } from "@prometheus-io/client";
import type { ControllerRunOptions } from "../controller.ts";
import type { LeaderOptions } from "../leader/election.ts";
import { runAsLeader } from "../leader/run-as-leader.ts";
import { errorsToStderr, type Logger } from "../logger.ts";
import type { Observable } from "./metrics.ts";
import { serveProbes } from "./probe-server.ts";
import { cachesOf, Candidacy, problemsOf } from "./readiness.ts";

/** Work that is cut short gets this long to end, which is within what a lost lease leaves before the next leader. */
const ABORT_GRACE_MS = 3000;

/** A Controller, whatever its kind. */
export interface Runnable extends Observable {
  readonly pool: InformerPool | undefined;
  logger: Logger | undefined;
  run(options: ControllerRunOptions): Promise<void>;
  stop(): Promise<void>;
}

export interface OperatorOptions {
  readonly controllers: readonly Runnable[];
  /** Further pools to measure and stop. `/readyz` follows their leases. */
  readonly pools?: readonly InformerPool[] | undefined;
  /** Only the leader reconciles; the others keep their caches warm. The default client is the first pool's. */
  readonly leaderElection?:
    | (Omit<LeaderOptions, "signal" | "logger" | "onSlowRenewal" | "onContend"> & {
        readonly client?: Client | undefined;
      })
    | undefined;
  /** Serves /healthz, /readyz and /metrics. No port is opened unless it is set. */
  readonly port?: number | undefined;
  /** The default is every address, so that the kubelet can reach it. */
  readonly host?: string | undefined;
  /** Called with the port, and with the Prometheus registry, which takes metrics of your own. */
  readonly onListening?: ((server: { readonly port: number; readonly registry: Registry }) => void) | undefined;
  /** Further reasons not to be ready. */
  readonly problems?: (() => readonly string[]) | undefined;
  /** How long a cache may be stale before /readyz fails. The default is 60 s. */
  readonly staleAfterMs?: number | undefined;
  /** How long reconciles in progress get at shutdown before they are aborted. The default, 25 s, fits a pod's 30. */
  readonly gracePeriodMs?: number | undefined;
  readonly logger?: Logger | undefined;
  /** Shuts down, as SIGTERM and SIGINT do. */
  readonly signal?: AbortSignal | undefined;
}

const OPTIONS = [
  "controllers",
  "pools",
  "leaderElection",
  "port",
  "host",
  "onListening",
  "problems",
  "staleAfterMs",
  "gracePeriodMs",
  "logger",
] satisfies (keyof OperatorOptions)[];

/**
 * Runs controllers as a process's main job, until SIGTERM. It then lets the reconciles in progress finish, releases the
 * lease and stops the pools. It rejects if leadership is lost: let that end the process, so that it starts afresh.
 */
export async function runOperator(options: OperatorOptions): Promise<void> {
  checkOptions(options, OPTIONS);
  const {
    controllers,
    leaderElection,
    logger = errorsToStderr,
    staleAfterMs = 60_000,
    gracePeriodMs = 25_000,
  } = options;
  const pools = [...new Set([...controllers.flatMap(({ pool }) => pool ?? []), ...(options.pools ?? [])])];
  const leaseClient = leaderElection && (leaderElection.client ?? pools[0]?.client);
  // A shutdown has up to three stages: no more keys are taken; the work in hand is aborted; it is given up on.
  const draining = new AbortController();
  const aborting = new AbortController();
  const stuck = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  const candidacy = leaderElection && new Candidacy(leaderElection.name);
  let leading = false;
  let onSlowRenewal, server;

  const shutDown = (): void => {
    if (draining.signal.aborted) return;
    logger.info({}, "Shutting down");
    draining.abort();
    timers.push(setTimeout(() => aborting.abort(), leading ? timerMs(gracePeriodMs) : 0));
  };
  const lead = async (signal: AbortSignal): Promise<void> => {
    leading = true;
    onAbort(signal, () => {
      const giveUp = (): void => {
        // Releasing the lease may take longer than the work did to end.
        if (leading) stuck.abort(new Error("A reconciler ignored its signal and is still running."));
      };
      if (leading) timers.push(setTimeout(giveUp, ABORT_GRACE_MS));
    });
    const runs = controllers.map((controller) => controller.run({ signal, drain: draining.signal }));
    try {
      await Promise.all(runs);
    } finally {
      // If one has failed, the others are cut short, and the lease is kept until they have ended.
      aborting.abort();
      await Promise.allSettled(runs);
      leading = false;
    }
  };
  const unlisten = [onTermination(shutDown), onAbort(options.signal, shutDown)];
  try {
    const twice = controllers.find(({ name }, at) => controllers.findIndex((other) => other.name === name) !== at);
    if (twice) throw new TypeError(`Two controllers are called "${twice.name}". Give each its own \`name\`.`);
    if (leaderElection && !leaseClient)
      throw new TypeError("`leaderElection` needs a `client`, since no controller has a pool.");
    for (const controller of controllers) controller.logger ??= logger;

    if (options.port !== undefined) {
      const metrics = new (await import("./metrics.ts")).Metrics();
      const { registry } = metrics;
      metrics.watchControllers(controllers);
      metrics.watchPools(pools);
      metrics.watchClients([...pools.map(({ client }) => client), ...(leaseClient ? [leaseClient] : [])]);
      onSlowRenewal = leaderElection && metrics.watchLeadership(leaderElection.name, () => leading);
      const problems = (): string[] => {
        if (draining.signal.aborted) return ["shutting down"];
        const dependencies = [...cachesOf(controllers, options.pools ?? []), ...(candidacy ? [candidacy] : [])];
        return [...problemsOf(dependencies, staleAfterMs), ...(options.problems?.() ?? [])];
      };
      const scrape = async (): Promise<{ contentType: string; text: string }> => ({
        contentType: registry.contentType,
        text: await registry.metrics(),
      });
      server = await serveProbes({ problems, metrics: scrape }, options.port, options.host);
      logger.info({ port: server.port }, "Serving health and metrics");
      options.onListening?.({ port: server.port, registry });
    }
    const onContend = (failure: unknown): void => candidacy?.note(failure);
    const election = leaderElection && { ...leaderElection, logger, onSlowRenewal, onContend, signal: aborting.signal };
    // A reconciler that is stuck ends the wait, but not the lease: that is released only when all work has ended.
    await abortable(
      election ? runAsLeader(leaseClient!, election, ({ signal }) => lead(signal)) : lead(aborting.signal),
      stuck.signal,
    );
  } finally {
    for (const each of unlisten) each();
    for (const timer of timers) clearTimeout(timer);
    for (const controller of controllers) void controller.stop();
    await Promise.all([server?.close(), ...pools.map((pool) => pool.stop())]);
  }
}
