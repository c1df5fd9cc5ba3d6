import { connect, hasCode, type Client } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";
import { CrdController, type Crd } from "@kubeloom/crd-controller";
import { createInformer } from "@kubeloom/informer";
import { startCluster } from "@kubeloom/testing";
import { median } from "../../measure.ts";
import { progress, report } from "../../report.ts";
import type { BenchOptions } from "../../scenario.ts";
import { crdOf, CRDS_PATH, objectOf } from "./sample-crds.ts";

/** Writes a CRD's first object as soon as the server takes it. */
async function applyFirst(client: Client, crd: Crd): Promise<void> {
  const object = objectOf(crd);
  const type = { apiVersion: object.apiVersion, resource: crd.spec.names.plural, namespaced: false };
  for (;;) {
    try {
      await client.resource(type).apply(object, { fieldManager: "bench" });
      return;
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      await sleep(2);
    }
  }
}

/** The clock starts before the CRD is sent, so each time is an upper bound on the time since it was established. */
export async function arrivalTable({ runs, signal }: BenchOptions): Promise<void> {
  progress("measuring new CRDs");
  const cluster = await startCluster({ signal });
  const client = await connect(cluster);
  const writer = await connect(cluster);
  const crds = new CrdController(client);
  void crds.run();
  await crds.ready();
  let made = 0;

  const measure = async (): Promise<number> => {
    const crd = crdOf(made++);
    const done = new AbortController();
    let seenAt = NaN;
    const seen = (): void => {
      seenAt = performance.now();
      done.abort();
    };
    const following = crds.whileServed(
      crd.metadata.name,
      (resource, { signal }) => createInformer(client, resource, { signal, onError() {} }).subscribe(seen),
      { signal: done.signal },
    );
    const began = performance.now();
    await cluster.request("POST", CRDS_PATH, crd);
    await Promise.all([applyFirst(writer, crd), following]);
    return seenAt - began;
  };

  const times: number[] = [];
  while (times.length < 10 * runs) times.push(await measure());
  const row = [times.length, median(times), Math.max(...times)];
  report("From creating a CRD to seeing its first object", ["CRDs", "Median ms", "Longest ms"], [row]);
  await Promise.all([client.close(), writer.close(), cluster.stop()]);
}
