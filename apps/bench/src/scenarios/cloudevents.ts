import type { BenchOptions } from "../scenario.ts";
import { measureBroker } from "./cloudevents/broker.ts";
import { measureStore } from "./cloudevents/store.ts";

export async function run(options: BenchOptions): Promise<void> {
  await measureStore(options);
  await measureBroker(options);
}
