import { Client, kind } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import type { ClusterView } from "@kubeloom/multicluster";
import { seededRandom } from "@kubeloom/testing";
import { WildcardCache, WorkspaceProvider } from "@kubeloom/wildcard-cache";
import type { V1ConfigMap } from "@kubernetes/client-node";
import { cpuSeconds, median, retainedBytes } from "../../measure.ts";
import { clusterName, OBJECTS } from "./server.ts";

const CONFIG_MAP = kind<V1ConfigMap>({ apiVersion: "v1", kind: "ConfigMap", resource: "configmaps", namespaced: true });
const KEYS = Array.from({ length: OBJECTS }, (_, at) => `default/cm-${at}`);
const ROUNDS = 5;

export interface CostsInput {
  readonly subject: "cache" | "provider";
  readonly url: string;
  readonly ca: string;
  readonly clusters: number;
  /** How many events or reads each round has. */
  readonly operations: number;
  readonly seed: number;
}

/** By the label of their row. */
export type Costs = Record<string, number>;

/** Microseconds of CPU for each of `count` things that `round` does: the median round, after one to warm up. */
async function cpuEach(count: number, round: () => Promise<unknown>): Promise<number> {
  const costs = [];
  for (let at = 0; at <= ROUNDS; at++) {
    const before = cpuSeconds();
    await round();
    costs.push(((cpuSeconds() - before) * 1e6) / count);
  }
  return median(costs.slice(1));
}

/** Counts the events that subscribers hear, and times bursts of them from socket to subscriber. */
class EventMeter {
  readonly #control: Client;
  readonly #operations: number;
  #left = 0;
  #done: (() => void) | undefined;

  constructor({ url, ca, operations }: CostsInput) {
    this.#control = new Client({ server: new URL(url).origin, ca });
    this.#operations = operations;
  }

  readonly hear = (): void => {
    this.#left--;
    if (this.#left === 0) this.#done?.();
  };

  /** Has the server do something, and waits for the events that it causes. */
  cause(path: string, events: number): Promise<unknown> {
    this.#left = events;
    const heard = new Promise<void>((resolve) => (this.#done = resolve));
    return Promise.all([heard, this.#control.request(path, { method: "POST" })]);
  }

  measure(): Promise<number> {
    return cpuEach(this.#operations, () => this.cause(`/events/${this.#operations}`, this.#operations));
  }
}

async function cpuMs(work: () => Promise<unknown>): Promise<number> {
  const before = cpuSeconds();
  await work();
  return (cpuSeconds() - before) * 1000;
}

async function readCosts(views: readonly ClusterView[], { operations, seed }: CostsInput): Promise<Costs> {
  const random = seededRandom(seed);
  const pick = (among: number): ClusterView[] =>
    Array.from({ length: operations }, () => views[Math.floor(random() * among)]!);
  // Ten clusters stay in the processor's caches, which tells the cost of the lookups from that of reaching memory.
  const spreads = { "in any cluster": pick(views.length), "in 10 of them": pick(10) };
  const reads: Record<string, [found: number, read: (view: ClusterView, at: number) => Promise<unknown>]> = {
    get: [1, (view, at) => view.get(CONFIG_MAP, KEYS[at % OBJECTS]!)],
    list: [OBJECTS, (view) => view.list(CONFIG_MAP)],
    "namespace list": [OBJECTS, (view) => view.list(CONFIG_MAP, { namespace: "default" })],
    "index query": [OBJECTS / 2, (view) => view.byIndex(CONFIG_MAP, "color", "red")],
  };
  const costs: Costs = {};
  for (const [name, [expected, read]] of Object.entries(reads)) {
    const found = [(await read(views.at(-1)!, 0)) ?? []].flat().length;
    if (found !== expected) throw new Error(`A ${name} found ${found} objects, not ${expected}.`);
    for (const [spread, picks] of Object.entries(spreads)) {
      costs[`Scoped ${name} ${spread}, µs`] = await cpuEach(operations, async () => {
        for (let at = 0; at < operations; at++) await read(picks[at]!, at);
      });
    }
  }
  return costs;
}

/** The cost of a read of everything, for each object that it returns. */
function listAllCost({ clusters, operations }: CostsInput, list: () => Promise<unknown>): Promise<number> {
  const times = Math.ceil((operations * 2) / (clusters * OBJECTS));
  return cpuEach(times * clusters * OBJECTS, async () => {
    for (let at = 0; at < times; at++) await list();
  });
}

export async function cacheCosts(input: CostsInput): Promise<Costs> {
  const names = Array.from({ length: input.clusters }, (_, at) => clusterName(at));
  const cache = new WildcardCache(new Client({ server: input.url, ca: input.ca }));
  const meter = new EventMeter(input);
  const syncMs = await cpuMs(() => cache.start(CONFIG_MAP, { failFast: true }));

  // The watch holds on to its last batch until it has settled.
  await sleep(500);
  await retainedBytes();
  const empty = await retainedBytes();
  const views = names.map((name) => cache.cluster(name));
  const bare = await retainedBytes();
  await Promise.all(
    views.map((view) => {
      view.client.resource(CONFIG_MAP);
      return view.subscribe(CONFIG_MAP, meter.hear).ready();
    }),
  );
  const subscribed = await retainedBytes();
  const event = await meter.measure();
  cache.addIndex(CONFIG_MAP, "color", ({ data }) => [data!.color!]);
  return {
    "Event, µs": event,
    ...(await readCosts(views, input)),
    "List of all clusters, µs per object": await listAllCost(input, () => cache.list(CONFIG_MAP)),
    "First sync, ms": syncMs,
    "View, bytes": (bare - empty) / views.length,
    "View with client and subscriber, bytes": (subscribed - empty) / views.length,
  };
}

export async function providerCosts(input: CostsInput): Promise<Costs> {
  const meter = new EventMeter(input);
  const config = { server: `${new URL(input.url).origin}/clusters/root`, ca: input.ca };
  const provider = new WorkspaceProvider(config, { endpointSlice: "export" });
  const syncMs = await cpuMs(() => provider.feed(CONFIG_MAP).subscribe(meter.hear).ready({ failFast: true }));
  const event = await meter.measure();
  provider.addIndex(CONFIG_MAP, "color", ({ data }) => [data!.color!]);
  const views = provider.clusters.map((name) => provider.cluster(name));
  return {
    "Event, µs": event,
    ...(await readCosts(views, input)),
    "List of all clusters, µs per object": await listAllCost(input, () => provider.list(CONFIG_MAP)),
    "Engage all and sync, ms": syncMs,
    "Disengage all, ms": await cpuMs(() => meter.cause("/withdraw", input.clusters * OBJECTS)),
  };
}
