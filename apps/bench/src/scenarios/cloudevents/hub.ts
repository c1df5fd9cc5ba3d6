import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sleep } from "@kubeloom/client/internal";
import { CloudEventsAgent, manifestWorkCodec, type Transport } from "@kubeloom/cloudevents-store";
import { mqttTransport } from "@kubeloom/cloudevents-store/mqtt";
import { Informer } from "@kubeloom/informer";
import type { ManifestWork } from "@kubeloom/manifest-work";
import { scratchDirectory, startMosquitto, startProcess, type ManagedProcess, type Mosquitto } from "@kubeloom/testing";
import { sampleStatus } from "./works.ts";

const TOPICS = {
  sourceEvents: "sources/hub/clusters/+/sourceevents",
  agentEvents: "sources/hub/clusters/+/agentevents",
  sourceBroadcast: "sources/+/sourcebroadcast",
  agentBroadcast: "clusters/+/agentbroadcast",
};

export type Agent = CloudEventsAgent<ManifestWork>;

/** A Mosquitto, and a database for `work-source`. */
export interface Hub {
  readonly broker: Mosquitto;
  /** What all agents have heard and said, by the end of the event's type. */
  readonly events: Map<string, number>;
  /** Starts `work-source serve`, and waits until it is connected. */
  serve(): Promise<ManagedProcess>;
  /** Runs another command of `work-source` to its end. */
  run(...args: string[]): Promise<string>;
  /** Writes works to a file, and returns its path. */
  file(works: readonly ManifestWork[]): Promise<string>;
  /** An agent in this process that applies nothing. If `answering`, it reports each work as applied or deleted. */
  agent(cluster: string, answering?: boolean): Agent;
  until(condition: () => boolean): Promise<void>;
}

function answer({ store }: Agent): void {
  new Informer(store, { onError() {} }).subscribe(({ key }) => {
    const work = store.get(key);
    if (work) store.update({ ...work, metadata: { ...work.metadata, finalizers: [] }, status: sampleStatus(work) });
  });
}

export async function withHub<R>(outer: AbortSignal, work: (hub: Hub) => Promise<R>): Promise<R> {
  const [broker, scratch] = await Promise.all([startMosquitto(), scratchDirectory()]);
  const over = new AbortController();
  const signal = AbortSignal.any([outer, over.signal, AbortSignal.timeout(300_000)]);
  const config = { brokerHost: broker.address, topics: TOPICS };
  const configFile = join(scratch.path, "mqtt.json");
  const worksFile = join(scratch.path, "works.json");
  await writeFile(configFile, JSON.stringify(config));
  const main = fileURLToPath(import.meta.resolve("@kubeloom/work-source/main"));
  const children: ManagedProcess[] = [];
  const start = (args: string[]): ManagedProcess => {
    const flags = ["--db", join(scratch.path, "db"), "--config", configFile];
    const child = startProcess(process.execPath, [...process.execArgv, main, ...flags, ...args]);
    children.push(child);
    return child;
  };

  const events = new Map<string, number>();
  const count = (type = ""): void => {
    const end = type.slice(manifestWorkCodec.dataType.length + 1);
    events.set(end, (events.get(end) ?? 0) + 1);
  };
  const mqtt = mqttTransport(config);
  const transport: Transport = {
    ...mqtt,
    async connect(endpoint, listener, until) {
      const countingListener: typeof listener = {
        ...listener,
        event(event) {
          count(event.attributes.type);
          return listener.event(event);
        },
      };
      const connection = await mqtt.connect(endpoint, countingListener, until);
      return {
        ...connection,
        send(event) {
          count(event.attributes.type);
          return connection.send(event);
        },
      };
    },
  };

  try {
    return await work({
      broker,
      events,
      async serve() {
        const child = start(["serve"]);
        await child.until(() => child.output().includes("Connected"));
        return child;
      },
      async run(...args) {
        const child = start(args);
        if ((await child.exited) !== 0) throw new Error(child.output().slice(-1000));
        return child.output();
      },
      file: (items) => writeFile(worksFile, JSON.stringify({ kind: "List", items })).then(() => worksFile),
      agent(cluster, answering = true) {
        const agent = new CloudEventsAgent({ transport, codec: manifestWorkCodec, cluster, signal, onError() {} });
        if (answering) answer(agent);
        return agent;
      },
      async until(condition) {
        while (!condition()) await sleep(5, signal);
      },
    });
  } finally {
    over.abort();
    await Promise.all(children.map((child) => child.stop()));
    await Promise.all([broker.stop(), scratch.remove()]);
  }
}
