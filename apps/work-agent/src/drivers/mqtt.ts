import { abortable } from "@kubeloom/client/internal";
import { CloudEventsAgent, manifestWorkCodec, type Transport } from "@kubeloom/cloudevents-store";
import { loadMqttConfig, mqttTransport } from "@kubeloom/cloudevents-store/mqtt";
import { addFinalizer, removeFinalizer } from "@kubeloom/controller";
import type { Feed } from "@kubeloom/informer";
import { joinKey } from "@kubeloom/indexer";
import { WORK_FINALIZER, type ManifestWork } from "@kubeloom/manifest-work";
import { hubHashOf, type CreateDriver } from "./driver.ts";

/**
 * Works arrive as CloudEvents through an MQTT broker, and statuses go back the same way.
 *
 * It connects only when the controller starts to wait for works, that is, once this replica leads. Replicas share one
 * client id, so a broker would throw out one for the other; and a standby would collect deletes that the leader has long since carried out.
 */
export const createMqttDriver: CreateDriver = async ({ config: file, clusterName, clientId, logger }) => {
  const config = await loadMqttConfig(file);
  const mqtt = mqttTransport(config);
  const leading = Promise.withResolvers<void>();
  const transport: Transport = {
    ...mqtt,
    connect: (endpoint, listener, over) =>
      abortable(leading.promise, over).then(() => mqtt.connect(endpoint, listener, over)),
  };
  const agent = new CloudEventsAgent({
    transport,
    codec: manifestWorkCodec,
    cluster: clusterName,
    id: clientId ?? `${clusterName}-work-agent`,
    onDrop: ({ message, ...drop }) => logger.info({ ...drop }, `Dropped an event: ${message}`),
    onError: (err) => logger.error({ err }, "The link to the broker failed, and will be retried"),
    onStatus({ state }) {
      if (state === "connected") logger.info({ broker: config.brokerHost }, "Connected to the broker");
    },
  });
  const { store } = agent;
  let standby = true;
  const works: Feed<ManifestWork> = {
    description: store.description,
    get status() {
      return standby ? undefined : store.status;
    },
    subscribe(subscriber) {
      const subscription = store.subscribe(subscriber);
      return {
        ready(options) {
          standby = false;
          leading.resolve();
          return subscription.ready(options);
        },
        unsubscribe: () => subscription.unsubscribe(),
      };
    },
  };
  return {
    hubHash: hubHashOf(config.brokerHost),
    works,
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
