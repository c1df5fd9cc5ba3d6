import { loadConfig, type Client, type RateLimit } from "@kubeloom/client";
import { onAbort } from "@kubeloom/client/internal";
import { runOperator, type LeaderOptions, type Logger, type OperatorOptions } from "@kubeloom/controller";
import { agentClient } from "./client.ts";
import { WorkController, type Settings } from "./controller.ts";
import type { CreateDriver } from "./drivers/driver.ts";
import { createKubeDriver } from "./drivers/kube.ts";

export interface AgentOptions extends Settings, Pick<OperatorOptions, "port" | "host"> {
  readonly clusterName: string;
  /** A path. The default is the usual kubeconfig, else this pod's service account. */
  readonly spokeKubeconfig?: string | undefined;
  /** The default is "kube". */
  readonly driver?: "kube" | "mqtt" | CreateDriver | undefined;
  /** The path of the hub's kubeconfig, or of the MQTT config. */
  readonly config: string;
  readonly clientId?: string | undefined;
  /** There is none by default: the servers' own flow control sets the pace. */
  readonly spokeRateLimit?: RateLimit | undefined;
  readonly hubRateLimit?: RateLimit | undefined;
  /** Off unless set. The Lease is on the spoke, unless `kubeconfig` names another cluster. */
  readonly leaderElection?:
    | (Pick<LeaderOptions, "namespace" | "leaseDurationMs" | "renewDeadlineMs" | "retryPeriodMs"> & {
        readonly kubeconfig?: string | undefined;
      })
    | undefined;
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

async function driverFactory({ driver = "kube" }: AgentOptions): Promise<CreateDriver> {
  if (driver === "mqtt") return (await import("./drivers/mqtt.ts")).createMqttDriver;
  return driver === "kube" ? createKubeDriver : driver;
}

/** Starts an agent in this process. It rejects for a bad config file, and waits for neither hub nor spoke. */
export async function startAgent(options: AgentOptions): Promise<Agent> {
  const { clusterName, config, clientId, leaderElection, logger = SILENT } = options;
  const clientFor = async (kubeconfig: string | undefined, limit?: RateLimit): Promise<Client> =>
    agentClient(await loadConfig({ kubeconfig }), limit, logger);
  const spoke = await clientFor(options.spokeKubeconfig, options.spokeRateLimit);
  const leaseClient = leaderElection && (await clientFor(leaderElection.kubeconfig ?? options.spokeKubeconfig));
  const createDriver = await driverFactory(options);
  const driver = await createDriver({ config, clusterName, clientId, rateLimit: options.hubRateLimit, logger });

  const stopping = new AbortController();
  const unlisten = onAbort(options.signal, () => stopping.abort());
  const run = async (): Promise<void> =>
    runOperator({
      controllers: [new WorkController(spoke, driver, { ...options, logger })],
      pools: driver.pool ? [driver.pool] : [],
      leaderElection: leaderElection && { ...leaderElection, name: LEASE_NAME, client: leaseClient },
      port: options.port,
      host: options.host,
      logger,
      signal: stopping.signal,
    });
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
