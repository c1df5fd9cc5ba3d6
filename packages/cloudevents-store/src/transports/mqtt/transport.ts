import { randomUUID } from "node:crypto";
import { connect as connectTcp, isIP, type Socket } from "node:net";
import { connect as connectTls, type SecureContextOptions } from "node:tls";
import { KubeError } from "@kubeloom/client";
import { messageOf, onAbort, timerMs } from "@kubeloom/client/internal";
import { MqttClient, ReasonCodes, type IConnackPacket, type IPublishPacket } from "mqtt";
import { DropError } from "../../protocol/event.ts";
import type { Connection, Endpoint, Listener, Transport } from "../transport.ts";
import { attributesOf, fromMessage, toMessage } from "./binding.ts";
import { checkConfig, readTls, timeoutMs, type MqttConfig } from "./config.ts";
import { checkEndpoint, senderOf, sourceOf, subscriptions, topicFor } from "./topics.ts";

/** A status resync of 100,000 resources fits. */
const MAX_PAYLOAD_BYTES = 16 << 20;
/** Messages that may be on their way, each way, before one is acknowledged. */
const WINDOW = 500;

function receive({ topics }: MqttConfig, listener: Listener, { topic, payload, properties }: IPublishPacket): void {
  let event;
  try {
    if (payload.length > MAX_PAYLOAD_BYTES) throw new DropError("oversized", `It is over ${MAX_PAYLOAD_BYTES} bytes.`);
    event = fromMessage(payload as Buffer, properties);
    const sender = senderOf(topics, topic);
    const claimed = sender && event.attributes[sender.attribute];
    if (sender && claimed && claimed !== sender.value)
      throw new DropError("misaddressed", `Its ${sender.attribute} is not the one in its topic.`);
    if (sender?.attribute === "clustername" && !event.attributes.clustername)
      event = { ...event, attributes: { ...event.attributes, clustername: sender.value } };
  } catch (error) {
    const dropError = error instanceof DropError ? error : new DropError("malformed", messageOf(error));
    return listener.refused(dropError, event?.attributes ?? attributesOf(properties));
  }
  listener.event(event);
}

function openSocket(brokerHost: string, tls: SecureContextOptions | undefined): Socket {
  const colon = brokerHost.lastIndexOf(":");
  const host = brokerHost.slice(0, colon).replaceAll(/[[\]]/g, "");
  const port = Number(brokerHost.slice(colon + 1));
  if (!tls) return connectTcp({ host, port });
  return connectTls({ host, port, ...tls, servername: isIP(host) ? undefined : host });
}

/** Lets only so many publishes be unacknowledged at once. The others start in turn. */
class SendWindow {
  readonly #queued: (() => void)[] = [];
  #free: number;

  constructor(size: number) {
    this.#free = size;
  }

  enter(publish: () => void): void {
    if (this.#free === 0) {
      this.#queued.push(publish);
      return;
    }
    this.#free--;
    publish();
  }

  /** Gives the place of an acknowledged publish to the next one. */
  leave(): void {
    const publish = this.#queued.shift();
    if (publish) publish();
    else this.#free++;
  }
}

async function connect(
  config: MqttConfig,
  endpoint: Endpoint,
  listener: Listener,
  signal: AbortSignal,
): Promise<Connection> {
  const {
    brokerHost,
    topics,
    username,
    password,
    keepAlive = 10,
    dialTimeout = "60s",
    pubQoS = 1,
    subQoS = 1,
  } = config;
  const tls = await readTls(config);
  signal.throwIfAborted();
  const socket = openSocket(brokerHost, tls);
  const client = new MqttClient(() => socket.setNoDelay(), {
    protocolVersion: 5,
    // Several processes may serve one source, and a broker hangs up on the earlier of two with one id.
    clientId: endpoint.role === "agent" ? `${endpoint.id}-client` : `${endpoint.id}-${randomUUID().slice(0, 8)}`,
    username: username || undefined,
    password: password || undefined,
    keepalive: keepAlive,
    reconnectPeriod: 0,
    connectTimeout: timerMs(timeoutMs(dialTimeout)),
    properties: { receiveMaximum: WINDOW },
    writeCache: false,
  });

  /** Each rejects a step that waits for the broker. */
  const waiting = new Set<(error: Error) => void>();
  const { promise: closed, resolve: markClosed } = Promise.withResolvers<Error>();
  let failure: Error | undefined;
  const fail = (cause: unknown): void => {
    if (failure) return;
    failure = new KubeError("CONNECTION_FAILED", `No link to the MQTT broker ${brokerHost}: ${messageOf(cause)}`, {
      cause,
    });
    unlisten();
    client.end(true);
    socket.destroy();
    markClosed(failure);
    for (const reject of waiting) reject(failure);
  };
  /** Waits for the broker, and rejects if the connection ends first. */
  const step = <R>(start: (resolve: (result: R) => void, reject: (error: Error) => void) => void): Promise<R> => {
    const { promise, resolve, reject } = Promise.withResolvers<R>();
    if (failure) return Promise.reject(failure);
    waiting.add(reject);
    start(resolve, reject);
    return promise.finally(() => waiting.delete(reject));
  };
  socket.on("error", fail);
  client.on("error", fail);
  client.on("close", () => fail("the connection was closed"));
  client.on("disconnect", ({ reasonCode = 0 }) =>
    fail(`it hung up (${(ReasonCodes as Record<number, string>)[reasonCode] || reasonCode})`),
  );
  client.on("message", (_topic, _payload, packet) => {
    if (!failure) receive(config, listener, packet);
  });
  const unlisten = onAbort(signal, () => fail("it was closed here"));

  const { properties: limits = {} } = await step<IConnackPacket>((resolve) => client.once("connect", resolve));
  await step<void>((resolve) =>
    client.subscribe(subscriptions(topics, endpoint), { qos: subQoS }, (error) => (error ? fail(error) : resolve())),
  );

  // The library heeds none of the broker's limits, and a broker hangs up on a client that breaks one.
  const { receiveMaximum = WINDOW, maximumPacketSize = Infinity, maximumQoS = 2 } = limits;
  const qos = Math.min(pubQoS, maximumQoS) as 0 | 1 | 2;
  const sendWindow = new SendWindow(Math.min(receiveMaximum, WINDOW));
  return {
    closed,
    async send(event) {
      const topic = topicFor(topics, endpoint, event);
      const { payload, properties, bytes } = toMessage(event);
      if (bytes + topic.length > maximumPacketSize)
        throw new DropError("oversized", `The broker takes no message over ${maximumPacketSize} bytes.`);
      await step<void>((resolve, reject) => {
        sendWindow.enter(() => {
          client.publish(topic, payload, { qos, properties }, (error) => {
            if (failure) return;
            sendWindow.leave();
            if (error) reject(new Error(`Cannot publish to ${topic}: ${error.message}`, { cause: error }));
            else resolve();
          });
        });
      });
    },
  };
}

/** MQTT 5, with Open Cluster Management's topics. Each source or agent that is given it has a connection of its own. */
export function mqttTransport(given: MqttConfig): Transport {
  const config = checkConfig(given);
  return {
    description: `the MQTT broker ${config.brokerHost}`,
    source: sourceOf(config.topics),
    broadcasts: Boolean(config.topics.sourceBroadcast),
    check: (endpoint) => checkEndpoint(config.topics, endpoint),
    connect: (endpoint, listener, signal) => connect(config, endpoint, listener, signal),
  };
}
