import { LeadershipLostError, runAsLeader } from "@kubeloom/controller";
import { Backends } from "../opensearch/backends.ts";
import type { Hub } from "./hub.ts";
import { writeRegistryStatus } from "./registry-status.ts";

export interface WriterOptions {
  /** Of the Lease, and of the ConfigMap that remembers OpenSearch backends. */
  readonly namespace: string;
  readonly leaderElect: boolean;
  readonly signal: AbortSignal;
}

/** Does all the writing, to registries' status and to OpenSearch. A replica that loses the lease stands again. */
export async function runWriters(hub: Hub, { namespace, leaderElect, signal }: WriterOptions): Promise<void> {
  const write = async ({ signal }: { signal: AbortSignal }): Promise<void> => {
    const backends = new Backends(hub, namespace, signal);
    await Promise.all([backends.run(), writeRegistryStatus(hub, backends, signal)]);
  };
  if (!leaderElect) return write({ signal });
  const { logger, pool } = hub;
  while (!signal.aborted) {
    await runAsLeader(pool.client, { namespace, name: "fleet-search", logger, signal }, write).catch(
      (error: unknown) => {
        if (!(error instanceof LeadershipLostError)) throw error;
        logger.error({}, error.message);
      },
    );
  }
}
