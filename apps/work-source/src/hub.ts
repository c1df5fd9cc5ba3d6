import { sleep } from "@kubeloom/client/internal";
import { CloudEventsSource, manifestWorkCodec } from "@kubeloom/cloudevents-store";
import type { SourceOptions, Transport } from "@kubeloom/cloudevents-store";
import type { ManifestWork } from "@kubeloom/manifest-work";
import type { Options } from "./command-line.ts";
import { Database, type Scope } from "./database.ts";

const POLL_MS = 100;

export type WorkSource = CloudEventsSource<ManifestWork>;

interface Settings extends Omit<SourceOptions<ManifestWork>, "id" | "codec" | "transport" | "journal"> {
  /** The works to load, given the source's id. Only a source that loads all may answer a resync. */
  readonly scope?: ((sourceId: string) => Scope) | undefined;
}

async function transportOf({ config, sourceId }: Options): Promise<Transport | undefined> {
  if (!config) return undefined;
  const { loadMqttConfig, mqttTransport } = await import("@kubeloom/cloudevents-store/mqtt");
  const transport = mqttTransport(await loadMqttConfig(config));
  if (!transport.source)
    throw new Error(`MQTT config ${config}: topics.agentEvents must name the source, and not "+".`);
  transport.check?.({ role: "source", id: sourceId ?? transport.source, passive: false });
  return transport;
}

/** Runs `work` with a source on the database, and on the broker if there is a config. */
export async function withSource(
  options: Options,
  { scope, ...settings }: Settings,
  work: (source: WorkSource) => Promise<void>,
): Promise<void> {
  const { command, db } = options;
  const transport = await transportOf(options);
  const database = new Database(db, {
    sourceId: options.sourceId ?? transport?.source,
    create: command === "serve" || command === "apply" || (command === "watch" && transport !== undefined),
    // A status that is lost with the machine comes again at the next resync. A spec would not.
    durable: command === "apply" || command === "delete",
  });
  let source;
  try {
    source = new CloudEventsSource({
      ...settings,
      id: database.sourceId,
      codec: manifestWorkCodec,
      journal: database.journal(scope?.(database.sourceId)),
      transport: command === "get" ? undefined : transport,
    });
    await work(source);
  } finally {
    await source?.stop();
    database.close();
  }
}

/** Takes in the writes of other processes until `done`. Rejects when the signal aborts. */
export async function follow(
  source: WorkSource,
  signal: AbortSignal,
  done: () => boolean = () => false,
): Promise<void> {
  while (!done()) {
    await sleep(POLL_MS, signal);
    source.refresh();
  }
}
