import { Client, loadConfig, type KubeconfigOptions } from "@kubeloom/client";
import { runOperator, type Logger } from "@kubeloom/controller";
import { WorkspaceProvider } from "@kubeloom/wildcard-cache";
import { noteControllers } from "./controllers.ts";

export interface RunOptions extends KubeconfigOptions {
  readonly endpointSlice: string;
  readonly concurrency: number;
  readonly leaderElect: boolean;
  readonly port: number | undefined;
  readonly logger: Logger;
  readonly signal: AbortSignal;
}

/** Reconciles notes in every workspace that binds the export, until the signal aborts. */
export async function run(options: RunOptions): Promise<void> {
  const { endpointSlice, port, logger, signal } = options;
  const config = await loadConfig(options);
  const client = new Client(config, { userAgent: "workspace-controller" });
  // A wrong name, workspace or credential ends the process here. Later failures are retried for good.
  await client
    .resource({ apiVersion: "apis.kcp.io/v1alpha1", resource: "apiexportendpointslices", namespaced: false })
    .get({ name: endpointSlice }, { signal });
  const provider = new WorkspaceProvider(config, {
    endpointSlice,
    userAgent: "workspace-controller",
    managedFields: "drop",
    onError: (err, cache) => logger.error({ err, cache }, "A watch failed and will be retried"),
  });
  provider.onCluster(({ type, cluster }) =>
    logger.info({ workspace: cluster }, type === "add" ? "Engaged" : "Disengaged"),
  );
  try {
    await runOperator({
      controllers: noteControllers(provider, options),
      leaderElection: options.leaderElect ? { client, name: "workspace-controller" } : undefined,
      port,
      logger,
      signal,
    });
  } finally {
    await Promise.all([provider.stop(), client.close()]);
  }
}
