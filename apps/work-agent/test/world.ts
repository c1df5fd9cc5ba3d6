import { connect, type Client } from "@kubeloom/client";
import { WORKS } from "@kubeloom/manifest-work";
import { startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { hubHashOf } from "../src/drivers/driver.ts";
import { CRDS, RECORDS, startAgent } from "../src/index.ts";

const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };

export const conditionOf = (holder, type) => holder?.conditions?.find((each) => each.type === type);
export const manifestsOf = (work) => work?.status?.resourceStatus?.manifests ?? [];
export const valuesOf = (manifest) =>
  Object.fromEntries((manifest?.statusFeedback?.values ?? []).map(({ name, fieldValue }) => [name, fieldValue.string]));

/** One API server that is both hub and spoke, for all tests of a file. */
export function useCluster() {
  const shared = {} as { cluster: TestCluster; client: Client };
  beforeAll(async () => {
    shared.cluster = await startCluster();
    await Promise.all([shared.cluster.installCrd(CRDS.hub), shared.cluster.installCrd(CRDS.spoke)]);
    shared.client = await connect({ kubeconfig: shared.cluster.kubeconfig });
  });
  afterAll(async () => {
    await shared.client?.close();
    await shared.cluster?.stop();
  });
  return shared;
}

/** A test's own cluster name, which is also the namespace of its objects, and its own links to hub and spoke. */
export async function world({ cluster, client }: ReturnType<typeof useCluster>) {
  const namespace = await cluster.createNamespace();
  const [hub, spoke] = [await cluster.proxy(), await cluster.proxy()];
  const works = client.resource(WORKS);
  const records = client.resource(RECORDS);
  const configMaps = client.resource(ConfigMap);
  const recordName = (name) => `${hubHashOf(hub.url)}-${name}`;
  const work = (name) => works.find({ namespace, name });

  /** Waits for the status of the work's current spec. */
  const settled = async (name) => {
    let found;
    const behind = async () => {
      found = await work(name);
      return ["Applied", "Available"].filter(
        (type) => conditionOf(found.status, type)?.observedGeneration !== found.metadata.generation,
      );
    };
    await expect.poll(behind).toEqual([]);
    return found;
  };
  const put = async (name, manifests, more = {}) => {
    const spec = { workload: { manifests }, ...more };
    if (await work(name)) await works.modify({ namespace, name }, (draft) => void (draft.spec = spec));
    else await works.create({ metadata: { namespace, name }, spec });
  };

  return {
    namespace,
    hub,
    spoke,
    client,
    works,
    records,
    configMaps,
    recordName,
    work,
    settled,
    put,
    record: (name) => records.find(recordName(name)),
    listed: async (name) =>
      (await records.find(recordName(name)))?.status?.appliedResources?.map((each) => each.name) ?? [],
    configMap: (name, data = { a: "1" }, metadata = {}) => ({
      ...ConfigMap,
      metadata: { namespace, name, ...metadata },
      data,
    }),
    config: (name, settings, group = "", resource = "configmaps") => ({
      resourceIdentifier: { group, resource, namespace, name },
      ...settings,
    }),
    live: (name, type = ConfigMap) => client.resource(type).find({ namespace, name }),
    names: async () => (await configMaps.list({ namespace })).items.map((each) => each.metadata.name),
    apply: (name, manifests, more = {}) => put(name, manifests, more).then(() => settled(name)),
    async remove(name) {
      await works.delete({ namespace, name });
      await expect.poll(() => work(name)).toBeUndefined();
    },
    async start(options = {}) {
      const agent = await startAgent({
        clusterName: namespace,
        spokeKubeconfig: spoke.kubeconfig,
        config: hub.kubeconfig,
        agentId: namespace,
        ...options,
      });
      onTestFinished(() => agent.stop());
      return agent;
    },
  };
}
