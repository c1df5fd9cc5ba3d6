import type { Scenario } from "../scenario.ts";

/** Each is loaded only when asked for, so that a worker's memory holds nothing of the others. */
export const SCENARIOS: Readonly<Record<string, { about: string; load: () => Promise<Scenario> }>> = {
  sync: { about: "20,000 pods from a real server, against client-node", load: () => import("./sync.ts") },
  "sync-unique": { about: "the same, with pods that share no workload", load: () => import("./sync-unique.ts") },
  shapes: {
    about: "ConfigMaps, Secrets, Nodes, Events, custom resources, 1,000 informers",
    load: () => import("./shapes.ts"),
  },
  scale: { about: "200,000 replayed pods against 20,000, and a relist", load: () => import("./scale.ts") },
  updates: { about: "the cost of an update", load: () => import("./updates.ts") },
  churn: { about: "memory over a million updates", load: () => import("./churn.ts") },
  calls: { about: "each request and cache read, and import times", load: () => import("./calls.ts") },
  controller: {
    about: "from an event to its reconciler, and reconciles per second",
    load: () => import("./controller.ts"),
  },
  queue: { about: "keys per second through the work queue", load: () => import("./queue.ts") },
  crds: { about: "500 CRDs of 100 kB, and how soon a new one is followed", load: () => import("./crds.ts") },
  "crd-calls": {
    about: "the CRD controller's calls and crd-watch, at two sizes",
    load: () => import("./crds/calls.ts"),
  },
  "work-agent": { about: "500 ManifestWorks until all are Available", load: () => import("./work-agent.ts") },
  "work-watch": { about: "feedback from 1,000 watched objects", load: () => import("./work-agent/watch.ts") },
  "work-calls": { about: "one work and the reader, at two sizes", load: () => import("./work-agent/calls.ts") },
  cloudevents: {
    about: "the store, a resync of 5,000 works, and 1,000 agents",
    load: () => import("./cloudevents.ts"),
  },
  fleet: { about: "fleet-search over 200 clusters with 100,000 pods", load: () => import("./fleet.ts") },
  "fleet-members": { about: "joining and leaving, empty members, idle CPU", load: () => import("./fleet/members.ts") },
  workspaces: { about: "10,000 kcp workspaces on one watch, against 10", load: () => import("./workspaces.ts") },
};
