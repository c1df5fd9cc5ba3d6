import assert from "node:assert/strict";
import { CloudEventsAgent, CloudEventsSource, InProcessTransport, jsonCodec } from "@kubeloom/cloudevents-store";

const codec = jsonCodec({
  dataType: "com.example.v1.lamps",
  apiVersion: "example.com/v1",
  kind: "Lamp",
  resource: "lamps.example.com",
});
const transport = new InProcessTransport();
const source = new CloudEventsSource({ id: "hub", codec, transport });
const agent = new CloudEventsAgent({ cluster: "east", codec, transport });
source.apply([{ metadata: { namespace: "east", name: "hall" }, spec: { on: true } }]);
for await (const { object } of agent.store.watch()) {
  assert.deepEqual(object.spec, { on: true });
  break;
}
await Promise.all([agent.stop(), source.stop()]);
console.log("cloudevents-store works");
