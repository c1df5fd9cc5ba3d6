import { setImmediate } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { CloudEventsAgent, CloudEventsSource, manifestWorkCodec as codec } from "../src/index.ts";

export const TYPE = codec.dataType;
export const FINALIZER = codec.finalizer;
export const TOPICS = {
  sourceEvents: "sources/source1/clusters/+/sourceevents",
  agentEvents: "sources/source1/clusters/+/agentevents",
  sourceBroadcast: "sources/+/sourcebroadcast",
  agentBroadcast: "clusters/+/agentbroadcast",
};

export const manifests = (value = "1") => [
  { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", namespace: "demo" }, data: { value } },
];
export const work = (name, value = "1", namespace = "cluster1") => ({
  metadata: { name, namespace },
  spec: { workload: { manifests: manifests(value) } },
});
export const valueOf = (object) => object?.spec.workload.manifests[0].data.value;
export const statusWith = (message, type = "Applied") => ({
  conditions: [{ type, status: "True", reason: "Test", message, lastTransitionTime: "2026-01-01T00:00:00Z" }],
});
export const messageIn = (object) => object?.status?.conditions[0].message;

/** Lets everything that is in flight within this process arrive. */
export async function settle() {
  for (let turn = 0; turn < 10; turn++) await setImmediate();
}

function start(End, options) {
  const [drops, errors] = [[], []];
  const end = new End({
    codec,
    onDrop: (drop) => drops.push(drop),
    onError: (error) => errors.push(error),
    ...options,
  });
  onTestFinished(() => end.stop());
  return Object.assign(end, { drops, errors, reasons: () => drops.splice(0).map(({ reason }) => reason) });
}

export const startAgent = (transport, options = {}) =>
  start(CloudEventsAgent, { transport, cluster: "cluster1", ...options });
export const startSource = (transport, options = {}) =>
  start(CloudEventsSource, { transport, id: "source1", ...options });

export function setStatus(agent, name, message) {
  agent.store.update({
    ...agent.store.list().find(({ metadata }) => metadata.name === name),
    status: statusWith(message),
  });
}

export const finishDeletion = (agent, name) =>
  agent.store.patch(`cluster1/${name}`, { metadata: { finalizers: null } });

/** A journal in memory, for one source at a time. */
export function memoryJournal() {
  const rows = new Map();
  return () => {
    let loaded = false;
    return {
      read() {
        if (loaded) return [];
        loaded = true;
        return [...rows.values()].map((row) => JSON.parse(row));
      },
      write: (records) => records.forEach((record) => rows.set(record.object.metadata.uid, JSON.stringify(record))),
      transaction: (body) => body(),
      expire() {},
    };
  };
}
