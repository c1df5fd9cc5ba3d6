import { connect } from "@kubeloom/client";
import { loadPods, samplePods, startCluster } from "@kubeloom/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import { createInformer } from "../src/index.ts";
import { builtInSamples } from "./built-in-samples.ts";

// Other inputs and servers: PROTOBUF_SEED=2 PROTOBUF_SERVERS=1.30,1.33 ./dev test protobuf-equality
const SEED = Number(process.env.PROTOBUF_SEED ?? 1);
const VERSIONS = process.env.PROTOBUF_SERVERS?.split(",") ?? [undefined, "1.21"];

/** These are not in k8s.io/api, and so come as JSON. */
const NO_TABLE = /apiextensions|apiregistration/;

test.for(VERSIONS)("every built-in object equals the server's JSON (%s)", { timeout: 300_000 }, async (version) => {
  const cluster = await startCluster({ version });
  onTestFinished(() => cluster.stop());
  const proxy = await cluster.proxy();
  const client = await connect({ kubeconfig: proxy.kubeconfig, onWarning() {} });
  onTestFinished(() => client.close());
  const { resources } = await client.discovery.all();
  const types = resources.filter(({ verbs, apiVersion }) => verbs.includes("watch") && !NO_TABLE.test(apiVersion));
  const start = async (options) => {
    const informers = types.map((type) => createInformer(client, type, options));
    await Promise.all(informers.map((informer) => informer.ready()));
    return informers;
  };

  const watching = await start();
  await loadPods(cluster, samplePods(30, { seed: SEED }));
  for (const { path, objects } of await builtInSamples(SEED, 15)) {
    for (const object of objects) {
      await cluster.request("POST", path, object);
      // An update is decoded against the last version.
      await cluster.request("PATCH", `${path}/${object.metadata.name}`, { metadata: { labels: { changed: "" } } });
    }
  }
  const listing = await start();
  const metadata = await start({ metadataOnly: true });

  // As text, so that the order of the fields counts too.
  const textsOf = (objects) => objects.map((object) => JSON.stringify(object)).sort();
  for (const [at, type] of types.entries()) {
    const isCurrent = async () => {
      const path = `/${type.apiVersion === "v1" ? "api" : "apis"}/${type.apiVersion}/${type.resource}`;
      const { items } = await client.request(path);
      const expected = items.map((item) => ({ kind: type.kind, apiVersion: type.apiVersion, ...item }));
      expect(textsOf(watching[at].list())).toEqual(textsOf(expected));
      expect(textsOf(listing[at].list())).toEqual(textsOf(expected));
      expect(textsOf(metadata[at].list().map((each) => each.metadata))).toEqual(
        textsOf(items.map((each) => each.metadata)),
      );
    };
    await vi.waitFor(isCurrent, 5000);
  }
  expect(types.length).toBeGreaterThan(40);
  expect(proxy.watches.filter(({ headers }) => !headers.accept.includes("protobuf"))).toEqual([]);
});
