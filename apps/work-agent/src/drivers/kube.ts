import { ApiError, hasCode, loadConfig } from "@kubeloom/client";
import { addFinalizer, mergePatch, removeFinalizer } from "@kubeloom/controller";
import { joinKey } from "@kubeloom/indexer";
import { InformerPool } from "@kubeloom/informer";
import { WORKS, WORK_FINALIZER } from "@kubeloom/manifest-work";
import { agentClient } from "../client.ts";
import { hubHashOf, type CreateDriver } from "./driver.ts";

/** Works are custom resources on a hub cluster, in the namespace named after this cluster. */
export const createKubeDriver: CreateDriver = async ({
  config: kubeconfig,
  clusterName: namespace,
  rateLimit,
  logger,
}) => {
  const config = await loadConfig({ kubeconfig });
  const client = agentClient(config, rateLimit, logger);
  const pool = new InformerPool(client, {
    managedFields: "drop",
    onError: (err) => logger.error({ err }, "Cannot follow the hub's works"),
  });
  const works = pool.lease(WORKS, { namespace });
  const resource = client.resource(WORKS);

  return {
    hubHash: hubHashOf(config.server),
    works,
    pool,
    get: (name) => works.get(joinKey({ namespace, name })),
    addFinalizer: (work, options) => addFinalizer(resource, work, WORK_FINALIZER, options),
    writeStatus(work, status, options) {
      const { uid, resourceVersion } = work.metadata ?? {};
      const patch = { metadata: { uid, resourceVersion }, status: mergePatch(work.status ?? {}, status) };
      return resource.patch(work, patch, { ...options, subresource: "status" });
    },
    finishDeletion: (work, options) => removeFinalizer(resource, work, WORK_FINALIZER, options),
    async provesAbsent(name, options) {
      try {
        await resource.get({ namespace, name }, options);
        return false;
      } catch (error) {
        if (!hasCode(error, "NOT_FOUND")) throw error;
        // A hub without the CRD, or a proxy without a hub behind it, answers 404 too, but names no object.
        return error instanceof ApiError && error.status.details?.name === name;
      }
    },
    async stop() {
      await pool.stop();
      await client.close();
    },
  };
};
