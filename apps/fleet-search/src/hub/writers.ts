import { keepTrying } from "@kubeloom/client/internal";
import { LeadershipLostError, runAsLeader } from "@kubeloom/controller";
import { Backends } from "../opensearch/backends.ts";
import type { Hub } from "./hub.ts";
import { writeRegistryStatus } from "./registry-status.ts";

export interface WriterOptions {
  /** Where the Lease is kept, and the ConfigMap that remembers OpenSearch backends. */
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
  await keepTrying(() => runAsLeader(pool.client, { namespace, name: "fleet-search", logger, signal }, write), {
    signal,
    onFailure(error) {
      // Any other failure ends the program.
      if (!(error instanceof LeadershipLostError)) throw error;
      logger.error({}, error.message);
    },
  });
}
