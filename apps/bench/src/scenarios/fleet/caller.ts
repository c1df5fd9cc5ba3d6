import { once } from "node:events";
import { Agent, get, type IncomingMessage } from "node:http";
import { connect } from "@kubeloom/client";
import { sleep } from "@kubeloom/client/internal";

export interface CallerInput {
  /** The URL of the search API. */
  readonly base: string;
  /** Each label's paths are asked for in turn. */
  readonly queries: readonly { readonly label: string; readonly paths: readonly string[]; readonly times: number }[];
  /** Objects to change on a member, each with the search that must then find `items` of it. */
  readonly changes: readonly {
    readonly label: string;
    readonly kubeconfig: string;
    readonly kind: string;
    readonly key: string;
    readonly path: string;
    readonly items: number;
    readonly times: number;
  }[];
}

/** Milliseconds for each call, by label. */
export type Timings = Record<string, number[]>;

const WARM_UP = 0.1;

/** Calls fleet-search from a process of its own, one request at a time. */
export async function call({ base, queries, changes }: CallerInput): Promise<Timings> {
  const agent = new Agent({ keepAlive: true });
  const ask = async (path: string): Promise<Buffer[]> => {
    const [response] = (await once(get(`${base}/${path}`, { agent }), "response")) as [IncomingMessage];
    const body: Buffer[] = [];
    await once(
      response.on("data", (chunk: Buffer) => body.push(chunk)),
      "end",
    );
    if (response.statusCode !== 200) throw new Error(`${path}: ${Buffer.concat(body).toString()}`);
    return body;
  };
  const timings: Timings = {};
  const time = async (
    label: string,
    times: number,
    work: (at: number) => Promise<unknown>,
    pauseMs = 0,
  ): Promise<void> => {
    timings[label] = [];
    // The calls below zero are the warm-up, and are not recorded.
    for (let at = -Math.ceil(times * WARM_UP); at < times; at++) {
      const began = performance.now();
      await work(at + times);
      if (at >= 0) timings[label].push(performance.now() - began);
      if (pauseMs > 0) await sleep(pauseMs);
    }
  };
  for (const { label, paths, times } of queries) await time(label, times, (at) => ask(paths[at % paths.length]!));
  for (const { label, kubeconfig, kind, key, path, items, times } of changes) {
    const resource = (await connect({ kubeconfig })).resource({ apiVersion: "v1", kind });
    const change = async (at: number): Promise<void> => {
      const mark = `${process.pid}-${at}`;
      await resource.patch(key, { metadata: { labels: { mark } } });
      for (;;) {
        const found = JSON.parse(Buffer.concat(await ask(`${path}&labelSelector=mark%3D${mark}`)).toString()) as {
          items: unknown[];
        };
        if (found.items.length === items) return;
      }
    };
    await time(label, times, change, 3);
  }
  return timings;
}
