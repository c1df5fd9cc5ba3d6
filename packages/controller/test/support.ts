import { connect } from "@kubeloom/client";
import { InformerPool } from "@kubeloom/informer";
import { startCluster, type TestCluster } from "@kubeloom/testing";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { Controller } from "../src/index.ts";
import { Website, websiteCrd } from "./website/website.ts";

export const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
export const Secret = { apiVersion: "v1", kind: "Secret" };

/** Starts a cluster for a test file. The result sets up a namespace, a proxy, a client and a pool for one test. */
export function useCluster() {
  let cluster: TestCluster;
  beforeAll(async () => {
    cluster = await startCluster();
    await cluster.installCrd(websiteCrd);
  });
  afterAll(() => cluster?.stop());

  return async (proxyOptions = {}) => {
    const namespace = await cluster.createNamespace();
    const proxy = await cluster.proxy(proxyOptions);
    const client = await connect({ kubeconfig: proxy.kubeconfig });
    const pool = new InformerPool(client, { namespace, onError() {} });
    onTestFinished(() => client.close());
    const logged = [];
    const logger = { debug() {}, info() {}, error: (fields, message) => logged.push({ ...fields, message }) };
    return {
      cluster,
      namespace,
      proxy,
      client,
      pool,
      logger,
      logged,
      websites: client.resource(Website),
      createSite: (name, metadata = {}) =>
        client
          .resource(Website)
          .create({ metadata: { namespace, name, ...metadata }, spec: { image: "a", replicas: 1 } }),
      controllerOf: (options) => {
        const controller = new Controller({ pool, for: Website, logger, ...options });
        onTestFinished(() => controller.stop());
        return controller;
      },
    };
  };
}
