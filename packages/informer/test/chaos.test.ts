import { setTimeout as sleep } from "node:timers/promises";
import { seededRandom } from "@kubeloom/testing";
import { expect, test } from "vitest";
import { isList, isSnapshot, isStreamingList, isWatch, useCluster } from "./support.ts";

// A long run: CHAOS_FAULTS=1000 CHAOS_SEED=2 ./dev test chaos
const FAULTS = Number(process.env.CHAOS_FAULTS ?? 40);
const SEED = Number(process.env.CHAOS_SEED ?? 1);

const setUp = useCluster();

test(
  `after ${FAULTS} random faults amid random writes, every picture equals the server`,
  { timeout: 60_000 + FAULTS * 3000 },
  async () => {
    const { cluster, proxy, namespace, create, update, remove, follow } = await setUp({ client: { deadLinkMs: 700 } });
    const random = seededRandom(SEED);
    const pick = (choices) => choices[Math.floor(random() * choices.length)];
    const broken: string[] = [];
    const pictures: { informer; seen: Map<string, unknown> }[] = [];

    const informers = [{}, { streamingList: true }, { protobuf: false, pageSize: 4, managedFields: "drop" }].map(
      (options) =>
        follow({ ...options, streamingStallMs: 300, onError() {}, indexes: { value: ({ data }) => [data.value] } })
          .informer,
    );
    const join = (informer, lagMs) => {
      const seen = new Map();
      pictures.push({ informer, seen });
      informer.subscribe(({ type, key, object, previous }) => {
        if (seen.has(key) !== (type !== "add") || (type === "update" && previous !== seen.get(key)))
          broken.push(`${type} ${key}`);
        if (type === "delete") seen.delete(key);
        else seen.set(key, object);
        return lagMs ? sleep(lagMs) : undefined;
      });
    };
    for (const informer of informers) for (const lagMs of [0, 15]) join(informer, lagMs);

    const present = new Set();
    const write = async () => {
      const [name, value] = [`c${Math.floor(random() * 20)}`, String(Math.floor(random() * 5))];
      if (!present.has(name)) return present.add(name) && create(name, value);
      return random() < 0.7 ? update(name, value) : present.delete(name) && remove(name);
    };
    const writes = async (count) => {
      for (let left = count; left > 0; left--) await write();
    };
    const once = (matches, handle) => proxy.intercept(matches, handle, { times: informers.length });
    const atNextWatch = (handle) => {
      once(isWatch, handle);
      proxy.closeWatches();
    };
    const relist = () => atNextWatch((exchange) => exchange.fail(410, { inStream: true }));
    const faults = {
      reset: () => proxy.reset(),
      close: () => proxy.closeWatches(),
      outage: async () => {
        proxy.refuse();
        await writes(3);
        proxy.heal();
      },
      silence: () => {
        proxy.silence();
        proxy.heal();
      },
      compaction: async () => {
        proxy.refuse();
        await writes(3);
        await cluster.etcd.compact();
        proxy.heal();
        // The watch cache outlives a compaction.
        relist();
      },
      cutEvent: () => atNextWatch((exchange) => exchange.forward({ resetAfterBytes: 1 + Math.floor(random() * 900) })),
      overload: () =>
        atNextWatch((exchange) => exchange.fail(pick([429, 503, 500, 403]), { inStream: random() < 0.5 })),
      garbage: () => atNextWatch((exchange) => exchange.forward({ rewrite: (chunk) => `}${chunk}` })),
      cutList: () => {
        once(isSnapshot, (exchange) => exchange.forward({ resetAfterBytes: Math.floor(random() * 1500) }));
        return relist();
      },
      expiredPage: () => {
        once(
          (request) => isList(request) && request.query.has("continue"),
          (exchange) => exchange.fail(410),
        );
        return relist();
      },
      noStreaming: () => {
        once(isStreamingList, (exchange) => exchange.fail(pick([422, 500])));
        return relist();
      },
    };

    const converged = async () => {
      const { items } = await cluster.request("GET", `/api/v1/namespaces/${namespace}/configmaps`);
      const digest = (objects) =>
        [...objects]
          .map(({ metadata, data }) => `${metadata.name} ${metadata.uid} ${metadata.resourceVersion} ${data.value}`)
          .sort();
      const poll = (read) => expect.poll(read, { interval: 5, timeout: 40_000 });
      for (const informer of informers) {
        await poll(() => informer.status.state === "live" && digest(informer.list())).toEqual(digest(items));
        for (const value of "01234")
          expect(digest(informer.byIndex("value", value))).toEqual(
            digest(items.filter(({ data }) => data.value === value)),
          );
      }
      for (const { seen } of pictures) await poll(() => digest(seen.values())).toEqual(digest(items));
    };

    let checks = 0;
    for (let made = 1; made <= FAULTS; made++) {
      await faults[pick(Object.keys(faults))]();
      await writes(1 + Math.floor(random() * 6));
      if (made % Math.ceil(FAULTS / 5) === 0) join(pick(informers), pick([0, 5]));
      // Otherwise the next fault strikes during the recovery.
      if (random() < 0.5 || made === FAULTS) await converged().then(() => checks++);
      else await sleep(random() * 120);
    }
    expect(broken).toEqual([]);
    console.log(
      `${FAULTS} faults, ${checks} checks against the server, ${proxy.requests.filter(isSnapshot).length} list requests`,
    );
  },
);
