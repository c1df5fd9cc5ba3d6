import { CloudEventsAgent, manifestWorkCodec, type Codec } from "@kubeloom/cloudevents-store";
import { loadMqttConfig, mqttTransport } from "@kubeloom/cloudevents-store/mqtt";
import { addFinalizer, removeFinalizer } from "@kubeloom/controller";
import { joinKey } from "@kubeloom/indexer";
import { Informer } from "@kubeloom/informer";
import { WORK_FINALIZER, type ManifestWork } from "../api.ts";
import { hubHashOf, type CreateDriver } from "./driver.ts";

/** Works arrive as CloudEvents through an MQTT broker, and statuses go back the same way. */
export const createMqttDriver: CreateDriver = async ({ config: file, clusterName, clientId, logger, signal }) => {
  const config = await loadMqttConfig(file);
  const agent = new CloudEventsAgent({
    transport: mqttTransport(config),
    codec: manifestWorkCodec as Codec<ManifestWork>,
    cluster: clusterName,
    id: clientId ?? `${clusterName}-work-agent`,
    onDrop: ({ message, ...drop }) => logger.info({ ...drop }, `Dropped an event: ${message}`),
    onError: (err) => logger.error({ err }, "The link to the broker failed, and will be retried"),
    onStatus: ({ state }) =>
      void (state === "connected" && logger.info({ broker: config.brokerHost }, "Connected to the broker")),
    signal,
  });
  const { store } = agent;
  return {
    hubHash: hubHashOf(config.brokerHost),
    // Its only failures are the link's, which are logged above.
    works: new Informer(store, { onError() {} }),
    get: (name) => store.get(joinKey({ namespace: clusterName, name })),
    addFinalizer: (work, options) => addFinalizer(store, work, WORK_FINALIZER, options),
    async writeStatus(work, status) {
      const current = store.getById(work.metadata?.uid ?? "");
      return current && store.update({ ...current, status });
    },
    finishDeletion: (work, options) => removeFinalizer(store, work, WORK_FINALIZER, options),
    // A source names each work that is to go, and says nothing of those that it lacks.
    provesAbsent: async () => false,
    stop: () => agent.stop(),
  };
};
