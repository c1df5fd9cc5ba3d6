import { readFile } from "node:fs/promises";
import { sleep } from "@kubeloom/client/internal";
import { median } from "../../measure.ts";
import { progress, report } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { withHub, type Hub } from "./hub.ts";
import { sampleWork, seconds } from "./works.ts";

/** Nothing marks the end of an answer, so one that should be empty is listened for this long. */
const SILENCE_MS = 1000;

type Figures = Map<string, number>;

/** Kills the source and starts it again, which brings a status resync; then has the agents ask. Counts the answers. */
async function idleResync(hub: Hub, kill: () => Promise<unknown>, ask: () => void, agents: number): Promise<number> {
  await kill();
  hub.events.clear();
  await hub.serve();
  ask();
  await hub.until(() => ["spec", "status"].every((part) => (hub.events.get(`${part}.resync_request`) ?? 0) >= agents));
  await sleep(SILENCE_MS);
  return [...hub.events].reduce((sum, [type, count]) => sum + (type.endsWith("resync_request") ? 0 : count), 0);
}

async function oneCluster(hub: Hub, size: number, runs: number): Promise<Figures> {
  const figures: Figures = new Map();
  const time = async (name: string, work: () => unknown): Promise<unknown> =>
    figures.set(`${name}, s`, await seconds(work));
  const file = await hub.file(Array.from({ length: size }, (_, at) => sampleWork("cluster1", `w${at}`)));
  const server = await hub.serve();
  const first = hub.agent("cluster1");
  await first.flush();
  await time("`apply --wait` of all", () => hub.run("apply", "-f", file, "--wait"));
  await sleep(SILENCE_MS);
  figures.set(
    "Works and statuses sent by resyncs with no differences",
    await idleResync(
      hub,
      () => server.stop(),
      () => first.resync(),
      1,
    ),
  );
  await first.stop();

  const resyncs = [];
  for (let run = 0; run < runs; run++) {
    const agent = hub.agent("cluster1", false);
    resyncs.push(await seconds(() => hub.until(() => agent.store.size === size)));
    await agent.stop();
  }
  figures.set("An empty agent connects and gets all by resync, s", median(resyncs));

  await time("`get` of all", () => hub.run("get"));
  await time("`get` of one", () => hub.run("get", "w0", "-c", "cluster1"));
  const last = hub.agent("cluster1");
  await hub.until(() => last.store.size === size);
  await sleep(SILENCE_MS);
  await time("`delete --wait` of all", () => hub.run("delete", "-f", file, "--wait"));
  return figures;
}

async function fleet(hub: Hub, size: number): Promise<Figures> {
  const figures: Figures = new Map();
  const clusters = Array.from({ length: size }, (_, at) => `cluster${at}`);
  const server = await hub.serve();
  const agents = clusters.map((cluster) => hub.agent(cluster));
  const connected = (): Promise<unknown> => Promise.all(agents.map((agent) => agent.flush()));
  figures.set("All connect, s", await seconds(connected));
  const file = await hub.file(
    clusters.flatMap((cluster) => [0, 1, 2, 3, 4].map((at) => sampleWork(cluster, `w${at}`))),
  );
  figures.set("`apply --wait` of five works for each, s", await seconds(() => hub.run("apply", "-f", file, "--wait")));
  await sleep(SILENCE_MS);
  const status = await readFile(`/proc/${server.pid}/status`, "utf8").catch(() => "");
  figures.set("Peak memory of `serve`, MB", Number(/VmHWM:\s+(\d+)/.exec(status)?.[1]) / 1000);
  const ask = (): void => agents.forEach((agent) => agent.resync());
  figures.set(
    "Works and statuses sent by resyncs with no differences",
    await idleResync(hub, () => server.stop(), ask, size),
  );
  await hub.broker.kill();
  await hub.until(() => agents.every(({ status }) => status.state === "connecting"));
  figures.set("All are back after the broker restarts, s", await seconds(() => hub.broker.restart().then(connected)));
  return figures;
}

export async function measureBroker({ runs, scale, signal }: BenchOptions): Promise<void> {
  const tables = [
    { title: "One cluster, through Mosquitto", unit: "works", full: 5000, measure: oneCluster },
    { title: "One source and many agents, through Mosquitto", unit: "agents", full: 1000, measure: fleet },
  ];
  for (const { title, unit, full, measure } of tables) {
    const sizes = [full / 10, full].map((size) => Math.ceil(size * scale));
    const columns: Figures[] = [];
    for (const size of sizes) {
      progress(`${size} ${unit}`);
      columns.push(await withHub(signal, (hub) => measure(hub, size, runs)));
    }
    const rows = [...columns[0]!.keys()].map((name) => [name, ...columns.map((figures) => figures.get(name)!)]);
    report(title, ["", ...sizes.map((size) => `${size.toLocaleString("en-US")} ${unit}`)], rows);
  }
}
