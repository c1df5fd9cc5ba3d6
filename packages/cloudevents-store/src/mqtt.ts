export { loadMqttConfig, type MqttConfig } from "./transports/mqtt/config.ts";
export type { Topics } from "./transports/mqtt/topics.ts";
export { mqttTransport } from "./transports/mqtt/transport.ts";
