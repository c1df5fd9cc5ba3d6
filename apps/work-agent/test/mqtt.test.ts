import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { manifestWorkCodec } from "@kubeloom/cloudevents-store";
import { seededRandom, startCluster, startMosquitto, startProcess } from "@kubeloom/testing";
import { connectAsync } from "mqtt";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { CRDS, startAgent } from "../src/index.ts";
import { whyRefused } from "../src/spec-check.ts";

const RECORDS = "/apis/work.open-cluster-management.io/v1/appliedmanifestworks";
let cluster, broker;

beforeAll(async () => {
  [cluster, broker] = await Promise.all([startCluster(), startMosquitto()]);
  await Promise.all([cluster.installCrd(CRDS.spoke), cluster.createNamespace("demo")]);
});
afterAll(() => Promise.all([cluster?.stop(), broker?.stop()]));

async function file(name, value) {
  await writeFile(join(cluster.directory, name), JSON.stringify(value));
  return join(cluster.directory, name);
}

/** The topics start with `word`, so that two ends with different words hear each other only through a relay. */
const configWith = (word) =>
  file(`${word}.json`, {
    brokerHost: broker.address,
    topics: {
      sourceEvents: `${word}/source1/clusters/+/sourceevents`,
      agentEvents: `${word}/source1/clusters/+/agentevents`,
      sourceBroadcast: `${word}/+/sourcebroadcast`,
      agentBroadcast: `${word}/+/agentbroadcast`,
    },
  });

async function tap(onMessage) {
  const client = await connectAsync(`mqtt://${broker.address}`, { protocolVersion: 5, reconnectPeriod: 50 });
  onTestFinished(() => client.endAsync(true));
  client.on("error", () => {}).on("message", onMessage);
  await client.subscribeAsync("#", { qos: 1, nl: true });
  return client;
}

const items = async (path) => (await cluster.request("GET", path)).items;
const configMaps = async () =>
  Object.fromEntries(
    (await items("/api/v1/namespaces/demo/configmaps")).map(({ metadata, data }) => [metadata.name, data.v]),
  );

test("answers a recorded create as upstream's agent did, from the leader only, and cleans up at a delete by id", async () => {
  const recording = new URL(
    "../../../packages/cloudevents-store/test/fixtures/11-minimal-create.json",
    import.meta.url,
  );
  const { messages, appliedManifestWork } = JSON.parse(await readFile(recording, "utf8"));
  const heard = [];
  const client = await tap((_, payload) => heard.push(JSON.parse(payload)));
  const options = {
    clusterName: "cluster1",
    spokeKubeconfig: cluster.kubeconfig,
    driver: "mqtt",
    config: await configWith("sources"),
    leaderElection: { namespace: "demo" },
  };
  await using leader = await startAgent(options);
  await using _standby = await startAgent(options);
  await expect.poll(() => heard).toEqual([{ resourceVersions: [] }]);

  const [{ topic, payload, properties }] = messages;
  await client.publishAsync(topic, payload, { qos: 1, properties });
  const comparable = (status) =>
    JSON.parse(JSON.stringify(status), (key, value) => {
      if (key === "lastTransitionTime") return undefined;
      return key === "conditions" ? value.toSorted((a, b) => a.type.localeCompare(b.type)) : value;
    });
  await expect.poll(() => comparable(heard.at(-1))).toEqual(comparable(JSON.parse(messages.at(-1).payload)));
  expect(await items(RECORDS)).toMatchObject([
    { metadata: { name: `${leader.hubHash}-id-p1`, labels: appliedManifestWork.metadata.labels } },
  ]);

  const userProperties = {
    ...properties.userProperties,
    "ce-id": "2",
    "ce-deletiontimestamp": new Date().toISOString(),
  };
  await client.publishAsync(topic, "", { qos: 1, properties: { userProperties } });
  await expect.poll(() => heard.at(-1).conditions.at(-1).type).toBe("Deleted");
  expect([await configMaps(), await items(RECORDS)]).toEqual([{}, []]);
  expect(broker.output().match(/as cluster1-work-agent-client/g)).toHaveLength(1);
});

test("a field of a bundle that the agent does not know refuses the work", () => {
  const manifests = [{ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "c", namespace: "demo" } }];
  expect(whyRefused(manifestWorkCodec.decodeSpec({ manifests }))).toBeUndefined();
  expect(whyRefused(manifestWorkCodec.decodeSpec({ manifests, paused: true }))).toBe("spec.paused is not supported");
});

test(
  "spoke and source agree after lost, repeated and reordered messages, and kills of broker, source and agent",
  { timeout: 180_000 },
  async () => {
    const [random, fate] = [seededRandom(7), seededRandom(8)];
    let calm = false;
    const relay = await tap((topic, payload, { properties }) => {
      const other = topic.replace(/^\w+/, (word) => (word === "hub" ? "spoke" : "hub"));
      const pass = () => relay.connected && relay.publish(other, payload, { qos: 1, properties }, () => {});
      if (calm) pass();
      else for (let copies = Math.floor(fate() * 3); copies > 0; copies--) setTimeout(pass, fate() * 400);
    });
    const start = (app, ...args) => {
      const main = fileURLToPath(new URL(`../../${app}/src/main.ts`, import.meta.url));
      const child = startProcess(process.execPath, ["--conditions=@kubeloom/source", main, ...args]);
      onTestFinished(() => child.stop());
      return child;
    };
    const connected = async (child) => {
      await child.until(() => child.output().includes("Connected"));
      return child;
    };
    const [hub, spoke] = [await configWith("hub"), await configWith("spoke")];
    const source = (...args) => start("work-source", "--db", join(cluster.directory, "works.db"), ...args);
    const command = async (...args) => {
      const child = source(...args);
      if ((await child.exited) !== 0) throw new Error(child.output());
      return child.output();
    };
    const stored = async () => JSON.parse(await command("get", "-o", "json")).items;
    const newServer = () => connected(source("serve", "--config", hub, "--resync-interval=1"));
    const newAgent = () =>
      connected(
        start(
          "work-agent",
          "--spoke-cluster-name=cluster1",
          `--spoke-kubeconfig=${cluster.kubeconfig}`,
          "--workload-source-driver=mqtt",
          `--workload-source-config=${spoke}`,
          "--disable-leader-election",
        ),
      );
    let [server, agent] = await Promise.all([newServer(), newAgent()]);
    const faults = [
      () => broker.restart(),
      async () => (server = await server.stop().then(newServer)),
      async () => (agent = await agent.stop().then(newAgent)),
    ];

    /** The version of each work. Its object is renamed with every version, so that a missed prune leaks. */
    const wanted = new Map();
    const workFor = ([name, v]) => ({
      apiVersion: "work.open-cluster-management.io/v1",
      kind: "ManifestWork",
      metadata: { name, namespace: "cluster1" },
      spec: {
        workload: {
          manifests: [
            { apiVersion: "v1", kind: "ConfigMap", metadata: { name: `${name}-${v}`, namespace: "demo" }, data: { v } },
          ],
        },
      },
    });
    for (let round = 0; round < 6; round++) {
      const deleting = (await stored())
        .filter(({ metadata }) => metadata.deletionTimestamp)
        .map(({ metadata }) => metadata.name);
      const doomed = [];
      for (let at = 0; at < 16; at++) {
        const [name, roll] = [`w${at}`, random()];
        if (roll < 0.25 && wanted.delete(name)) doomed.push(name);
        else if (roll > 0.4 && !deleting.includes(name)) wanted.set(name, String(round));
      }
      await command("apply", "-f", await file("works.json", { kind: "List", items: [...wanted].map(workFor) }));
      if (doomed.length > 0) await command("delete", "-c", "cluster1", ...doomed);
      await sleep(random() * 800);
      await faults[round % faults.length]();
    }
    calm = true;

    const names = [...wanted.keys()].map(String).sort();
    const isCurrent = ({ metadata, status }) =>
      status?.conditions.some(
        (each) =>
          each.type === "Available" && each.status === "True" && each.observedGeneration === metadata.generation,
      );
    const state = async () => ({
      objects: await configMaps(),
      records: (await items(RECORDS)).map(({ spec }) => spec.manifestWorkName).sort(),
      works: (await stored()).map((work) => (isCurrent(work) ? work.metadata.name : `${work.metadata.name} is behind`)),
    });
    const objects = Object.fromEntries([...wanted].map(([name, v]) => [`${name}-${v}`, v]));
    expect(names.length).toBeGreaterThan(4);
    await expect.poll(state, { timeout: 90_000, interval: 300 }).toEqual({ objects, records: names, works: names });
  },
);
