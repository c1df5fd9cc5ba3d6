import { connect } from "@kubeloom/client";
import { startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { createInformer } from "../src/index.ts";

export const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };

export const widgetCrd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "widgets.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { plural: "widgets", kind: "Widget" },
    versions: ["v1", "v2"].map((name) => ({
      name,
      served: true,
      storage: name === "v1",
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    })),
  },
};

export const isList = (request) =>
  request.path.endsWith("/configmaps") && !request.isWatch && request.query.get("limit") !== "1";
export const isStreamingList = (request) => request.query.has("sendInitialEvents");
export const isWatch = (request) => request.isWatch && !isStreamingList(request);
export const isSnapshot = (request) => isList(request) || isStreamingList(request);

/** Starts a cluster for a test file. The result sets up a namespace, a proxy and a client for one test. */
export function useCluster(clusterOptions = {}) {
  let cluster: TestCluster;
  beforeAll(async () => void (cluster = await startCluster(clusterOptions)));
  afterAll(() => cluster?.stop());

  return async ({ proxy: proxyOptions = {}, client: clientOptions = {}, user = false } = {}) => {
    const namespace = await cluster.createNamespace();
    const account = user ? await cluster.createUser() : undefined;
    const proxy = await cluster.proxy({ token: account?.token, ...proxyOptions });
    const client = await connect({ kubeconfig: proxy.kubeconfig, ...clientOptions });
    onTestFinished(() => client.close().then(() => proxy.stop()));
    const path = `/api/v1/namespaces/${namespace}/configmaps`;
    return {
      cluster,
      namespace,
      account,
      proxy,
      client,
      // These go past the proxy.
      create: (name, value = "1", labels?) =>
        cluster.request("POST", path, { metadata: { name, labels }, data: { value } }),
      update: (name, value, labels?) =>
        cluster.request("PATCH", `${path}/${name}`, { metadata: { labels }, data: { value } }),
      remove: (name) => cluster.request("DELETE", `${path}/${name}`),
      /** An informer with no error handler, and a log of its events and states. */
      follow: (options = {}, type = ConfigMap) => {
        const informer = createInformer(client, type, { namespace, ...options });
        const events: string[] = [];
        const states: string[] = [];
        informer.subscribe(({ type, object }) => events.push(`${type} ${object.metadata.name}=${object.data?.value}`));
        informer.onStatus(({ state }) => states.push(state));
        return {
          informer,
          events,
          states,
          sees: (...expected) => expect.poll(() => events).toEqual(expected),
          reaches: (state) => expect.poll(() => informer.status.state).toBe(state),
          watching: () => expect.poll(() => informer.synced && proxy.watches.length).toBe(1),
        };
      },
    };
  };
}
