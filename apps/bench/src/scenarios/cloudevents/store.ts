import { setImmediate } from "node:timers/promises";
import {
  CloudEventsAgent,
  CloudEventsSource,
  InProcessTransport,
  manifestWorkCodec as codec,
} from "@kubeloom/cloudevents-store";
import { ResourceStore } from "@kubeloom/cloudevents-store";
import { Informer } from "@kubeloom/informer";
import type { ManifestWork } from "@kubeloom/manifest-work";
import { median } from "../../measure.ts";
import { progress, report } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { sampleStatus, sampleWork, seconds } from "./works.ts";

const BATCH = 100;

/** Operations a second, by name. */
type Rates = Map<string, number>;

/** The event loop gets a turn after each batch, as it would between reads from a socket. */
async function rate<T>(items: readonly T[], each: (item: T) => unknown): Promise<number> {
  const took = await seconds(async () => {
    for (const [at, item] of items.entries()) {
      each(item);
      if (at % BATCH === BATCH - 1) await setImmediate();
    }
    await setImmediate();
  });
  return items.length / took;
}

function works(size: number, generation: number): ManifestWork[] {
  // Parsed, so that they share nothing, as if they had come off the wire.
  return JSON.parse(
    JSON.stringify(Array.from({ length: size }, (_, at) => sampleWork("cluster1", `w${at}`, generation))),
  ) as ManifestWork[];
}

async function storeRates(size: number, rates: Rates): Promise<void> {
  const store = new ResourceStore<ManifestWork>();
  const informer = new Informer(store);
  let heard = 0;
  informer.subscribe(() => heard++);
  await informer.ready();
  const first = works(size, 1);
  const second = works(size, 2);
  const deletes = second.map(({ metadata }) => ({
    metadata: { ...metadata, deletionTimestamp: "2026-01-01T00:00:00Z" },
  }));
  const receiveAll = async (into: ResourceStore<ManifestWork>, label: string): Promise<void> => {
    let took = 0;
    for (const [action, events] of [
      ["Added", first],
      ["Modified", second],
      ["Deleted", deletes],
    ] as const) {
      const perSecond = await rate<ManifestWork>(events, (work) => into.receive(action, work));
      rates.set(`receive ${action}, ${label}`, perSecond);
      took += size / perSecond;
    }
    rates.set(`receive all three, ${label}`, (3 * size) / took);
  };
  await receiveAll(new ResourceStore(), "the store alone");
  await receiveAll(store, "through to a subscriber");

  rates.set("add", await rate(first, (work) => store.add(work)));
  rates.set("update", await rate(second, (work) => store.update(work)));
  rates.set("get", await rate(first, ({ metadata }) => store.get(`cluster1/${metadata?.name}`)));
  const late = new Informer(store);
  rates.set("a new informer's snapshot, objects", size / (await seconds(() => late.ready())));
  await late.stop();
  rates.set(
    "list by a label",
    await rate(first, ({ metadata }) => store.list({ labelSelector: `app=${metadata?.name}` })),
  );
  rates.set("delete", await rate(first, (work) => store.delete(work)));
  await informer.stop();
  if (heard !== 6 * size) throw new Error(`The subscriber heard ${heard} events, and not ${6 * size}.`);
}

async function protocolRates(size: number, rates: Rates): Promise<void> {
  const transport = new InProcessTransport();
  const source = new CloudEventsSource({ id: "hub", codec, transport });
  const agent = new CloudEventsAgent({ cluster: "cluster1", codec, transport });
  await Promise.all([source.flush(), agent.flush()]);
  const given = works(size, 1);
  const apply = (): Promise<void> => {
    source.apply(given);
    return source.flush();
  };
  rates.set("source.apply, checked, encoded, decoded and stored", size / (await seconds(apply)));
  const answer = (): Promise<void> => {
    for (const work of agent.store.list()) agent.store.update({ ...work, status: sampleStatus(work) });
    return agent.flush();
  };
  rates.set("a status, hashed, encoded, decoded and stored", size / (await seconds(answer)));
  const answered = source.store.list().filter(({ status }) => status).length;
  await Promise.all([source.stop(), agent.stop()]);
  if (answered !== size) throw new Error(`${answered} of ${size} works have a status.`);
}

export async function measureStore({ runs, scale, signal }: BenchOptions): Promise<void> {
  const sizes = [5000, 50_000].map((size) => Math.ceil(size * scale));
  const columns: Rates[][] = [];
  for (const size of sizes) {
    progress(`the store, with ${size} works`);
    const samples = Array.from({ length: runs }, (): Rates => new Map());
    for (const rates of samples) {
      signal.throwIfAborted();
      await storeRates(size, rates);
      await protocolRates(size, rates);
    }
    columns.push(samples);
  }
  report(
    "In one process, a second",
    ["Operation", ...sizes.map((size) => `${size.toLocaleString("en-US")} works`)],
    [...columns[0]![0]!.keys()].map((name) => [
      name,
      ...columns.map((samples) => median(samples.map((rates) => rates.get(name)!))),
    ]),
  );
}
