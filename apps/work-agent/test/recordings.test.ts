import { readFileSync } from "node:fs";
import { connect, edit } from "@kubeloom/client";
import { WORKS } from "@kubeloom/manifest-work";
import { startCluster, startEtcd } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CRDS, RECORDS, startAgent } from "../src/index.ts";

const TYPES = {
  ConfigMap: { apiVersion: "v1", kind: "ConfigMap" },
  Deployment: { apiVersion: "apps/v1", kind: "Deployment" },
  Job: { apiVersion: "batch/v1", kind: "Job" },
};
const VOLATILE = new Set(["lastTransitionTime", "creationTimestamp", "deletionTimestamp", "resourceVersion"]);

let etcd, clusters, hub, spoke, works, agent;

async function restartAgent(options = {}) {
  await agent?.stop();
  const [config, spokeKubeconfig] = clusters.map((each) => each.kubeconfig);
  agent = await startAgent({
    clusterName: "cluster1",
    agentId: "agent-1",
    config,
    spokeKubeconfig,
    statusIntervalMs: 200,
    ...options,
  });
}

beforeAll(async () => {
  etcd = await startEtcd();
  clusters = await Promise.all([startCluster({ etcd }), startCluster({ etcd })]);
  await Promise.all([clusters[0].installCrd(CRDS.hub), clusters[1].installCrd(CRDS.spoke)]);
  await Promise.all([clusters[0].createNamespace("cluster1"), clusters[1].createNamespace("demo")]);
  [hub, spoke] = await Promise.all(clusters.map(({ kubeconfig }) => connect({ kubeconfig })));
  works = hub.resource(WORKS);
  await restartAgent();
});

afterAll(async () => {
  await agent?.stop();
  for (const each of [hub, spoke]) await each?.close();
  for (const each of [...(clusters ?? []), etcd]) await each?.stop();
});

const load = (name) => JSON.parse(readFileSync(new URL(`fixtures/kube/${name}.json`, import.meta.url), "utf8"));
const objectOf = (id) => [spoke.resource(TYPES[id.split("/")[0]]), `demo/${id.split("/")[1]}`] as const;

/** Without times, in a fixed order, and with uids numbered, so that references must still match. */
function normalised(value, { managers = false } = {}) {
  const uids = new Map();
  const text = JSON.stringify(value, (key, each) => {
    if (VOLATILE.has(key)) return undefined;
    if (key === "managedFields")
      return managers ? each.map((entry) => `${entry.manager} ${entry.operation}`).sort() : undefined;
    if (key === "conditions") return each.toSorted((a, b) => a.type.localeCompare(b.type));
    const isObject = typeof each === "object" && each !== null && !Array.isArray(each);
    return isObject ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => a.localeCompare(b))) : each;
  });
  const numbered = (uid) => uids.get(uid) ?? uids.set(uid, `uid-${uids.size}`).get(uid);
  return JSON.parse(
    text.replaceAll(/[\da-f]{64}/g, "HASH").replaceAll(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, numbered),
  );
}

async function matches(
  { manifestWork, appliedManifestWork, spokeObjects },
  name = manifestWork.metadata.name,
  managers = false,
) {
  const now = async () => {
    const objects = {};
    for (const id of Object.keys(spokeObjects)) objects[id] = (await objectOf(id)[0].find(objectOf(id)[1])) ?? null;
    const withoutManagers = (object) =>
      object ? { ...object, metadata: { ...object.metadata, managedFields: undefined } } : null;
    const work = withoutManagers(await works.find(`cluster1/${name}`));
    const record = withoutManagers(await spoke.resource(RECORDS).find(`${agent.hubHash}-${name}`));
    return normalised(JSON.parse(JSON.stringify([work, record, objects])), { managers });
  };
  await expect.poll(now).toEqual(normalised([manifestWork, appliedManifestWork, spokeObjects], { managers }));
}

async function send({ manifestWork: { metadata, spec } }, name = metadata.name) {
  const key = `cluster1/${name}`;
  if (await works.find(key)) await works.patch(key, [{ op: "replace", path: "/spec", value: spec }]);
  else await works.create({ metadata: { namespace: "cluster1", name, labels: metadata.labels }, spec });
  await expect.poll(async () => (await works.get(key)).status?.conditions?.length).toBeGreaterThan(1);
}

function copyStatus(recording, id, to = id) {
  const [resource, key] = objectOf(to);
  return resource.patch(key, [{ op: "add", path: "/status", value: recording.spokeObjects[id].status }], {
    subresource: "status",
  });
}

test("01 to 05: a work is created, polled, watched, shrunk and deleted", async () => {
  await send(load("01-created"));
  await matches(load("01-created"));

  await copyStatus(load("02-feedback-poll"), "Deployment/web");
  await matches(load("02-feedback-poll"));

  await send(load("03-feedback-watch"));
  await copyStatus(load("03-feedback-watch"), "Deployment/web");
  await matches(load("03-feedback-watch"));

  await send(load("04-manifest-removed"));
  await matches(load("04-manifest-removed"));

  const deleted = load("05-deleted");
  const follow = async (resource, options) => {
    const { resourceVersion } = (await resource.list(options)).metadata;
    return async () => {
      const events = [];
      for await (const event of resource.watch({ ...options, resourceVersion })) {
        events.push(event);
        if (event.type === "DELETED") break;
      }
      return events;
    };
  };
  const [workEvents, recordEvents] = [
    await follow(works, { namespace: "cluster1" }),
    await follow(spoke.resource(RECORDS), {}),
  ];
  await works.delete("cluster1/web");
  await matches(deleted, "web");
  // Upstream's two loops race, so it passes through one more state.
  const seen = (await workEvents()).map(({ object }) => normalised({ conditions: object.status.conditions }));
  const recorded = deleted.manifestWorkEvents.map(({ status }) => normalised(status));
  expect(seen).toEqual(recorded.toSpliced(1, 1));
  const lastOfRecord = (await recordEvents())
    .slice(-2)
    .map(({ type, object }) => [type, object.metadata.finalizers, object.status]);
  expect(lastOfRecord).toEqual(
    deleted.appliedManifestWorkEvents.map(({ type, metadata, status }) => [type, metadata.finalizers, status]),
  );
});

test("06 and 07: an orphaned object has no owner and outlives its work", async () => {
  await send(load("06-orphan-applied"));
  await matches(load("06-orphan-applied"));
  await works.delete("cluster1/orphan");
  await matches(load("07-orphan-deleted"), "orphan");
});

test("08: orphaning one object of a live work strips its owner", async () => {
  const before = load("08-selectively-orphan");
  delete before.manifestWork.spec.deleteOption;
  await send(before);
  await send(load("08-selectively-orphan"));
  await matches(load("08-selectively-orphan"));
});

test("09: an unknown kind fails alone, and unlike upstream the others are listed", async () => {
  const recording = load("09-unknown-kind");
  const appliedResources = Object.values(recording.spokeObjects).map(({ metadata: { name, namespace, uid } }) => ({
    group: "",
    version: "v1",
    resource: "configmaps",
    name,
    namespace,
    uid,
  }));
  recording.appliedManifestWork.status = { appliedResources };
  await send(recording);
  await matches(recording);
});

test("10: feedback paths that miss, fail or match several values", async () => {
  const recording = load("10-feedback-edge-cases");
  await send(recording);
  const { annotations } = recording.spokeObjects["Deployment/edge"].metadata;
  await spoke.resource(TYPES.Deployment).patch("demo/edge", { metadata: { annotations }, spec: { paused: true } });
  await copyStatus(recording, "Deployment/edge");
  await matches(recording);
});

test("11: the four update strategies, with upstream's digest and field managers", async () => {
  for (const name of ["update", "create-only", "read-only", "ssa-conflict"]) {
    const object = {
      metadata: { namespace: "demo", name, labels: { local: "yes" } },
      data: { v: "spoke", extra: "spoke" },
    };
    await spoke.resource(TYPES.ConfigMap).create(object, { fieldManager: "someone-else" });
  }
  await send(load("11-update-strategies"));
  await matches(load("11-update-strategies"), "strategies", true);
});

test("12: well-known and CEL condition rules", async () => {
  const recording = load("12-condition-rules");
  await send(recording);
  await copyStatus(recording, "Job/once");
  await matches(recording);
});

test("13: an executor without rights applies nothing", async () => {
  await send(load("13-executor-denied"));
  await matches(load("13-executor-denied"));
});

test("14: a shared object survives the first of its works", async () => {
  const recording = load("14-shared-object");
  await send(recording, "share-a");
  await send(recording);
  expect(normalised(await spoke.resource(TYPES.ConfigMap).get("demo/shared"))).toEqual(
    normalised(recording.objectWhileBothExisted),
  );
  await works.delete("cluster1/share-a");
  await matches(recording);
});

test("15 and 16: raw JSON by watch, and unlike upstream a deletion shows at once and clears the feedback", async () => {
  await restartAgent({ rawJsonFeedback: true, statusIntervalMs: 3_600_000 });
  await send(load("15-raw-json-feedback"));
  await copyStatus(load("03-feedback-watch"), "Deployment/web", "Deployment/watched");
  await matches(load("15-raw-json-feedback"));

  const recording = edit(load("16-watched-object-deleted"));
  const [manifest] = recording.manifestWork.status.resourceStatus.manifests;
  manifest.statusFeedback = {};
  manifest.conditions = manifest.conditions.filter(({ type }) => type !== "StatusFeedbackSynced");
  await spoke.resource(TYPES.Deployment).delete("demo/watched");
  await matches(recording);
});
