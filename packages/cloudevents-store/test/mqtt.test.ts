import { readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { createCertificateAuthority, listenOnLoopback, scratchDirectory, startMosquitto } from "@kubeloom/testing";
import { CloudEvent, HTTP, MQTT } from "cloudevents";
import { connectAsync } from "mqtt";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { manifestWorkCodec as codec } from "../src/index.ts";
import { resourceId } from "../src/internal.ts";
import { loadMqttConfig, mqttTransport } from "../src/mqtt.ts";
import {
  FINALIZER,
  finishDeletion,
  manifests,
  messageIn,
  setStatus,
  startAgent,
  startSource,
  TOPICS,
  TYPE,
  valueOf,
  work,
} from "./support.ts";

const fixture = (name) => JSON.parse(readFileSync(new URL(`fixtures/${name}.json`, import.meta.url), "utf8"));
const SPECS = "sources/source1/clusters/cluster1/sourceevents";

let broker, scratch;
beforeAll(async () => ([broker, scratch] = await Promise.all([startMosquitto(), scratchDirectory()])));
afterAll(() => Promise.all([broker?.stop(), scratch?.remove()]));

const transport = (config = {}) => mqttTransport({ brokerHost: broker.address, topics: TOPICS, ...config });

async function file(content) {
  const path = join(scratch.path, crypto.randomUUID());
  await writeFile(path, content);
  return path;
}

/** A plain MQTT client, which hears all but its own messages. */
async function tap() {
  const client = await connectAsync(`mqtt://${broker.address}`, { protocolVersion: 5 });
  onTestFinished(() => client.endAsync(true));
  const heard = [];
  client.on("message", (topic, payload, { qos, retain, properties }) =>
    heard.push({ topic, qos, retain, properties, payload: String(payload) }),
  );
  await client.subscribeAsync("#", { qos: 2, nl: true, rap: true });
  return {
    heard,
    publish: ({ topic, payload, properties }) => client.publishAsync(topic, payload, { qos: 1, properties }),
    async next() {
      await expect.poll(() => heard.length, { interval: 2 }).toBeGreaterThan(0);
      return heard.shift();
    },
  };
}

describe("upstream's recordings", () => {
  const NAMES = [
    "01-agent-start",
    "02-source-start",
    "03-create",
    "04-status-feedback",
    "05-update",
    "06-agent-reconnect",
    "07-source-reconnect",
    "08-agent-restart",
    "09-delete",
    "10-unversioned-with-executor",
    "11-minimal-create",
  ];
  const attribute = (message, name) => message.properties.userProperties[`ce-${name}`];
  const statusIn = (message) => codec.decodeStatus(JSON.parse(message.payload));

  /** A message without what differs from run to run. */
  function essence({ topic, qos, retain, properties, payload }) {
    const attributes = { ...properties.userProperties };
    for (const name of ["id", "time", "sequenceid", "deletiontimestamp"])
      if (`ce-${name}` in attributes) attributes[`ce-${name}`] = "some";
    const { name, namespace, uid, generation, labels } = JSON.parse(attributes["ce-metadata"] ?? "{}");
    attributes["ce-metadata"] = { name, namespace, uid, generation, labels };
    const data = payload && JSON.parse(payload);
    const confirmation = data.conditions?.find(({ type }) => type === "Deleted");
    if (confirmation) confirmation.lastTransitionTime = attributes["ce-statushash"] = "some";
    return { topic, qos, retain, contentType: properties.contentType, attributes, data };
  }

  test.each(fixture("status-hash-vectors"))("status hash: $description", ({ status, statusHash }) => {
    expect(codec.hashStatus(status)).toBe(statusHash);
    expect(codec.hashStatus(codec.decodeStatus(JSON.parse(JSON.stringify(codec.encodeStatus(status)))))).toBe(
      statusHash,
    );
  });

  test("every recorded status has its recorded hash", () => {
    const statuses = NAMES.flatMap((name) => fixture(name).messages).filter((message) =>
      attribute(message, "statushash"),
    );
    expect(statuses.length).toBeGreaterThan(10);
    for (const message of statuses) expect(codec.hashStatus(statusIn(message))).toBe(attribute(message, "statushash"));
  });

  test("our agent says what upstream's did", async () => {
    const wire = await tap();
    let agent;
    for (const name of NAMES) {
      if (/agent-(re)?start/.test(name)) {
        await agent?.stop();
        agent = startAgent(transport(), { id: "cluster1-work-agent" });
      }
      if (name === "06-agent-reconnect") agent.resync();
      for (const message of fixture(name).messages) {
        const id = attribute(message, "resourceid");
        if (attribute(message, "source") === "source1") {
          const before = agent.store.getById(id);
          await wire.publish(message);
          if (id) await expect.poll(() => agent.store.getById(id), { interval: 2 }).not.toBe(before);
          continue;
        }
        // The controller's part.
        if (attribute(message, "type").endsWith("status.update_request")) {
          if (codec.confirmsDeletion(statusIn(message))) await finishDeletion(agent, "api");
          else agent.store.update({ ...agent.store.getById(id), status: statusIn(message) });
        }
        expect(essence(await wire.next()), name).toEqual(essence(message));
      }
    }
    expect([agent.drops, agent.errors, wire.heard]).toEqual([[], [], []]);
    expect(agent.store.get("cluster1/unversioned").spec.executor.subject.serviceAccount.name).toBe("nobody");
  });

  test("our source says what upstream's did", async () => {
    const wire = await tap();
    const source = startSource(transport());
    for (const name of NAMES.slice(1, 9)) {
      const { messages, sourceInput, sourceStore } = fixture(name);
      // The source was away for the first message of that one.
      for (const message of name === "07-source-reconnect" ? messages.slice(1) : messages) {
        const type = attribute(message, "type").slice(TYPE.length + 1);
        if (attribute(message, "source") !== "source1") {
          const before = source.store.get("cluster1/api");
          await wire.publish(message);
          if (type.startsWith("status"))
            await expect.poll(() => source.store.get("cluster1/api"), { interval: 2 }).not.toBe(before);
          continue;
        }
        if (type === "spec.create_request")
          source.apply([{ ...sourceInput, metadata: { ...sourceInput.metadata, namespace: "cluster1" } }]);
        if (type === "spec.update_request")
          source.apply([
            {
              metadata: JSON.parse(attribute(message, "metadata")),
              spec: codec.decodeSpec(JSON.parse(message.payload)),
            },
          ]);
        if (type === "spec.delete_request") source.delete(["cluster1/api"]);
        if (name === "07-source-reconnect") source.resync();
        expect(essence(await wire.next()), name).toEqual(essence(message));
      }
      if (sourceStore)
        expect(source.store.list()).toMatchObject(
          sourceStore.map(({ metadata: { uid, annotations }, spec, status }) => ({
            metadata: { uid, annotations },
            spec,
            status,
          })),
        );
    }
    expect([source.store.size, source.drops, source.errors, wire.heard]).toEqual([0, [], [], []]);
  });
});

describe("the binding", () => {
  const event = (resourceid, more = {}) =>
    new CloudEvent({
      source: "source1",
      type: `${TYPE}.spec.create_request`,
      clustername: "cluster1",
      resourceid,
      resourceversion: 1,
      data: { manifests: manifests() },
      ...more,
    });

  test("reads the CloudEvents SDK's structured and binary events, and writes ones that it accepts", async () => {
    const agent = startAgent(transport());
    await agent.flush();
    const wire = await tap();
    const structured = MQTT.structured(event("structured"));
    await wire.publish({
      topic: SPECS,
      payload: JSON.stringify(structured.body),
      properties: { contentType: structured.PUBLISH["Content Type"] },
    });
    const { headers, body } = HTTP.binary(event("binary"));
    const userProperties = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
    await wire.publish({ topic: SPECS, payload: body, properties: { userProperties } });
    await expect.poll(() => agent.store.list().map(valueOf)).toEqual(["1", "1"]);

    setStatus(agent, "binary", "ok");
    const { properties, payload } = await wire.next();
    const parsed = HTTP.toEvent({
      headers: { ...properties.userProperties, "content-type": properties.contentType },
      body: payload,
    });
    expect([parsed.validate(), parsed.id, parsed.data.conditions[0].message]).toEqual([
      true,
      properties.userProperties["ce-id"],
      "ok",
    ]);
  });

  test("drops what is no event, too large, or not from whom its topic says, and goes on", async () => {
    const [agent, source] = [startAgent(transport()), startSource(transport())];
    await Promise.all([agent.flush(), source.flush()]);
    const wire = await tap();
    const structured = (topic, value) =>
      wire.publish({
        topic,
        payload: JSON.stringify(value),
        properties: { contentType: "application/cloudevents+json" },
      });
    await wire.publish({ topic: SPECS, payload: "hello" });
    await wire.publish({ topic: SPECS, payload: Buffer.from([0xff, 0xfe]) });
    await wire.publish({ topic: SPECS, payload: Buffer.alloc(17 << 20, " ") });
    await structured(SPECS, event("a", { clustername: "cluster2" }));
    await structured(SPECS, event("b"));
    await expect.poll(() => agent.store.size).toBe(1);
    expect(agent.reasons()).toEqual(["malformed", "malformed", "oversized", "misaddressed"]);

    const [{ object }] = source.apply([work("a", "1", "cluster2")]);
    const status = event(object.metadata.uid, {
      type: `${TYPE}.status.update_request`,
      clustername: "cluster2",
      sequenceid: "4096",
      data: {},
    });
    await structured("sources/source1/clusters/cluster1/agentevents", status);
    await structured("sources/source1/clusters/cluster2/agentevents", status.cloneWith({ originalsource: "source2" }));
    await expect.poll(() => source.drops.filter(({ reason }) => reason === "misaddressed")).toHaveLength(2);
    expect(source.store.get("cluster2/a").status).toBeUndefined();
  });

  test("carries any text in metadata, up to its limit", async () => {
    const [agent, source] = [startAgent(transport()), startSource(transport())];
    const annotated = (note) => ({ ...work("a"), metadata: { ...work("a").metadata, annotations: { note } } });
    const note = `\0\n\u007f\u0085\uffff\u{1ffff}é😀${"x".repeat(63_000)}`;
    source.apply([annotated(note)]);
    await expect.poll(() => agent.store.get("cluster1/a")?.metadata.annotations.note).toBe(note);
    setStatus(agent, "a", "ok");
    await expect.poll(() => messageIn(source.store.get("cluster1/a"))).toBe("ok");
    expect(() => source.apply([annotated("x".repeat(66_000))])).toThrow("metadata must not be over");
    expect([...agent.errors, ...source.errors]).toEqual([]);
  });
});

describe("the link", () => {
  async function expectLife(agent, source) {
    source.apply([work("a")]);
    await expect.poll(() => agent.store.size).toBe(1);
    setStatus(agent, "a", "ok");
    await expect.poll(() => messageIn(source.store.get("cluster1/a"))).toBe("ok");
    source.delete(["cluster1/a"]);
    await expect.poll(() => agent.store.get("cluster1/a").metadata.finalizers).toEqual([FINALIZER]);
    await finishDeletion(agent, "a");
    await expect.poll(() => source.store.size).toBe(0);
  }

  test.each([
    ["no broadcasts", { sourceEvents: TOPICS.sourceEvents, agentEvents: TOPICS.agentEvents }, {}],
    ["a shared subscription", { ...TOPICS, agentEvents: `$share/hubs/${TOPICS.agentEvents}` }, {}],
    [
      "an agent for any source",
      TOPICS,
      { sourceEvents: "sources/+/clusters/+/sourceevents", agentEvents: "sources/+/clusters/+/agentevents" },
    ],
  ])("works with %s", async (_, topics, forAgent) => {
    await expectLife(startAgent(transport({ topics: { ...topics, ...forAgent } })), startSource(transport({ topics })));
  });

  test("brings across what both ends wrote while the broker was down", async () => {
    await using own = await startMosquitto();
    const config = { brokerHost: own.address };
    const [agent, source] = [startAgent(transport(config)), startSource(transport(config), { resyncMs: 500 })];
    source.apply([work("a")]);
    await expect.poll(() => agent.store.size).toBe(1);
    expect(own.output()).toContain("as cluster1-agent-client (p5, c1");
    await own.kill();
    await expect
      .poll(() => [agent.status.state, source.status.error?.code])
      .toEqual(["connecting", "CONNECTION_FAILED"]);
    source.apply([work("b")]);
    setStatus(agent, "a", "offline");
    await expect(source.flush({ signal: AbortSignal.timeout(50) })).rejects.toThrow(own.address);
    await own.restart();
    await expect.poll(() => [agent.store.size, messageIn(source.store.get("cluster1/a"))]).toEqual([2, "offline"]);
  });

  test("notices a link that has gone silent", async () => {
    const sockets = [];
    const proxy = createServer((socket) => {
      const upstream = connect(Number(broker.address.split(":")[1]), "127.0.0.1");
      sockets.push(...[socket, upstream].map((each) => each.on("error", () => {})));
      socket.pipe(upstream).pipe(socket);
    });
    onTestFinished(() => [proxy.close(), ...sockets.map((socket) => socket.destroy())]);
    const agent = startAgent(transport({ brokerHost: `127.0.0.1:${await listenOnLoopback(proxy)}`, keepAlive: 1 }));
    await agent.flush();
    for (const socket of sockets) socket.unpipe();
    await expect.poll(() => agent.errors[0]?.message).toMatch(/keepalive/i);
    await expect.poll(() => agent.status.state).toBe("connected");
  });

  test("reports an event that is over the broker's limit, and stays up", async () => {
    await using own = await startMosquitto({ settings: ["max_packet_size 5000", "max_inflight_messages 1"] });
    const config = { brokerHost: own.address };
    const [agent, source] = [startAgent(transport(config)), startSource(transport(config))];
    source.apply([work("large", "x".repeat(5000)), work("a"), work("b")]);
    await expect.poll(() => agent.store.size).toBe(2);
    expect(source.drops).toContainEqual(
      expect.objectContaining({
        reason: "oversized",
        resourceId: resourceId("source1", codec.resource, "cluster1", "large"),
      }),
    );
    expect(source.errors).toEqual([]);
  });

  test("logs in with a password, and names a wrong one without showing it", async () => {
    await using own = await startMosquitto({ users: { ocm: "007" } });
    const config = await loadMqttConfig(
      await file(`brokerHost: ${own.address}\nusername: ocm\npassword: 007\ntopics: ${JSON.stringify(TOPICS)}`),
    );
    await expectLife(startAgent(mqttTransport(config)), startSource(mqttTransport(config)));
    const refused = startAgent(mqttTransport({ ...config, password: "hunter2" }));
    await expect.poll(() => refused.errors[0]?.message).toContain("Not authorized");
    expect(JSON.stringify(refused.errors[0].message)).not.toContain("hunter2");
  });

  test("a CA alone turns TLS on, and a broker that it did not sign is refused", async () => {
    const [ca, other] = await Promise.all([createCertificateAuthority(), createCertificateAuthority()]);
    await using own = await startMosquitto({ ca });
    const caFile = await file(other.cert);
    const agent = startAgent(transport({ brokerHost: own.address, caFile }));
    await expect.poll(() => agent.errors[0]?.message).toContain("certificate");
    await writeFile(caFile, ca.cert);
    await expectLife(
      agent,
      startSource(transport({ brokerHost: own.address, caFile: await file(other.cert), caData: btoa(ca.cert) })),
    );
  });

  test("presents a client certificate", async () => {
    const ca = await createCertificateAuthority();
    await using own = await startMosquitto({ ca, clientCertificates: true });
    const { cert, key } = await ca.issue({ name: "cluster1" });
    const base = { brokerHost: own.address, caData: btoa(ca.cert) };
    const stranger = startAgent(transport(base), { cluster: "cluster2" });
    await expectLife(
      startAgent(transport({ ...base, clientCertFile: await file(cert), clientKeyFile: await file(key) })),
      startSource(transport({ ...base, clientCertData: btoa(cert), clientKeyData: btoa(key) })),
    );
    await expect.poll(() => stranger.errors.length).toBeGreaterThan(0);
    expect(stranger.status.state).toBe("connecting");
  });
});

describe("the config file", () => {
  const GOOD = { brokerHost: "127.0.0.1:1883", topics: TOPICS, keepAlive: 30, dialTimeout: "1m30s", pubQoS: 0 };

  test("may be JSON, or YAML with a BOM, CRLF, comments and empty documents", async () => {
    const yaml = Object.entries(GOOD).map(([key, value]) => `${key}: ${JSON.stringify(value)} # note`);
    expect(await loadMqttConfig(await file(JSON.stringify(GOOD, undefined, "\t")))).toEqual(GOOD);
    expect(await loadMqttConfig(await file(`\ufeff${["---", ...yaml, "caFile:", "---", ""].join("\r\n")}`))).toEqual(
      GOOD,
    );
  });

  test.each(["007", "true", "no", "0x1F", "1_000", "1e3", ".inf", "1:30", "2026-01-01"])(
    "takes the password %s as it was typed",
    async (password) => {
      const path = await file(`brokerHost: a:1\ntopics: ${JSON.stringify(TOPICS)}\npassword: ${password}\n`);
      expect((await loadMqttConfig(path)).password).toBe(password);
    },
  );

  test("may be UTF-16 with a byte-order mark, and give dialTimeout in nanoseconds", async () => {
    const text = `\ufeff${JSON.stringify({ ...GOOD, dialTimeout: 5e9 })}`;
    expect(await loadMqttConfig(await file(Buffer.from(text, "utf16le")))).toEqual({
      ...GOOD,
      dialTimeout: "5000000000",
    });
  });

  test.each([
    [{ brokerHost: undefined }, "brokerHost is missing"],
    [{ brokerHost: "mqtt://127.0.0.1:1883" }, "brokerHost must be host:port"],
    [{ cafile: "ca.pem" }, "cafile is not a known field"],
    [{ caData: btoa("hunter2") }, "caData holds no PEM"],
    [{ clientKeyData: btoa("hunter2") }, "must be given together"],
    [{ pubQoS: 3 }, "pubQoS must be a whole number from 0 to 2"],
    [{ dialTimeout: 30 }, "dialTimeout must be a duration"],
    [{ topics: { ...TOPICS, agentEvents: "a/b" } }, "topics.agentEvents must be of the form"],
    [{ dialTimeout: "-5s" }, "dialTimeout must be a duration"],
    ["a: 1\n---\nb: 2", "holds several YAML documents"],
    ["password: *hunter2", "in quotes"],
    ['password: "hunter2', "is not valid YAML or JSON"],
  ])("names what is wrong with %j", async (change, message) => {
    const path = await file(typeof change === "string" ? change : JSON.stringify({ ...GOOD, ...change }));
    const error = await loadMqttConfig(path).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: "BAD_CONFIG", message: expect.stringContaining(message) });
    expect(error.message.replace(path, "FILE")).toMatch(/^MQTT config FILE: (?!.*hunter2)/);
  });

  test("must name the source that uses it", () => {
    expect(() => startSource(transport(), { id: "source2" })).toThrow('must name the source "source2"');
  });
});
