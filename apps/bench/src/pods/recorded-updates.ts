import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { join } from "node:path";
import { connect, type ByteStream, type KubeObject, type QueryParameters } from "@kubeloom/client";
import { inParallel, listenOnLoopback, writeKubeconfig, type TestCluster } from "@kubeloom/testing";
import type { Replay } from "./replay-server.ts";

const ENCODINGS = ["application/vnd.kubernetes.protobuf", "application/json"];
const PATH = "/api/v1/pods";
const ROUND = 2000;

interface Recorded {
  readonly contentType: string;
  readonly bytes: Buffer;
}

interface Recording {
  readonly list: Recorded;
  readonly watch: Recorded;
}

async function record(stream: ByteStream): Promise<Recorded> {
  const all: Buffer[] = [];
  for (let chunks = await stream.read(); chunks; chunks = await stream.read()) all.push(...chunks);
  return { contentType: stream.headers["content-type"]!, bytes: Buffer.concat(all) };
}

function pathOf({ metadata }: KubeObject): string {
  return `/api/v1/namespaces/${metadata?.namespace}/pods/${metadata?.name}`;
}

/** Changes a pod's status as a kubelet does at a restart. */
function update(cluster: TestCluster, pods: readonly KubeObject[], step: number): Promise<unknown> {
  // A prime step, so that one pod's neighbour is not the next to change.
  const pod = pods[(step * 7919) % pods.length]!;
  const { conditions, containerStatuses } = (pod as { status: Record<string, { type?: string }[]> }).status;
  const lastTransitionTime = new Date(1.8e12 + step * 1000);
  const status = {
    conditions: conditions!.map((each) => (each.type === "Ready" ? { ...each, lastTransitionTime } : each)),
    containerStatuses: containerStatuses!.map((each) => ({ ...each, restartCount: 2 + step })),
  };
  return cluster.request("PATCH", `${pathOf(pod)}/status?fieldManager=kubelet`, { status });
}

/** What the real server sends, in each encoding: a list of its pods, and a watch of `count` updates and a delete. */
async function recordUpdates(cluster: TestCluster, count: number): Promise<Recording[]> {
  const client = await connect({ kubeconfig: cluster.kubeconfig });
  const recordEach = (query: QueryParameters): Promise<Recorded[]> =>
    Promise.all(ENCODINGS.map(async (accept) => record(await client.stream(PATH, { accept, query }))));
  const { items } = await cluster.request<{ items: KubeObject[] }>("GET", PATH);
  const lists = await recordEach({});
  const rounds: Recorded[][] = [];
  // The server drops a watcher that falls behind for a moment, so each round is read afterwards, from its history.
  for (let from = 0; from < count; from += ROUND) {
    const { metadata } = await cluster.request<KubeObject>("GET", `${PATH}?limit=1`);
    await inParallel(Array(Math.min(ROUND, count - from)).keys(), (at) => update(cluster, items, from + at));
    if (from + ROUND >= count) await cluster.request("DELETE", `${pathOf(items[0]!)}?gracePeriodSeconds=0`);
    rounds.push(await recordEach({ watch: true, resourceVersion: metadata?.resourceVersion, timeoutSeconds: 2 }));
  }
  await client.close();
  return lists.map((list, at) => {
    const bytes = Buffer.concat(rounds.map((round) => round[at]!.bytes));
    const events = bytes.toString("latin1").match(/MODIFIED|DELETED/g)?.length ?? 0;
    if (events <= count) throw new Error(`The recording has only ${events} events for ${count} updates and a delete.`);
    return { list, watch: { contentType: rounds[0]![at]!.contentType, bytes } };
  });
}

/**
 * Serves a recording of real updates, far faster than a real server makes them. `POST /updates` sends them all down the
 * watch that follows the last list.
 */
export async function replayUpdates(cluster: TestCluster, count: number): Promise<Replay> {
  const [protobuf, json] = (await recordUpdates(cluster, count)) as [Recording, Recording];
  const version = JSON.stringify(await cluster.request("GET", "/version"));
  let sendUpdates = Promise.withResolvers<() => void>();

  function serve(request: Http2ServerRequest, response: Http2ServerResponse): void {
    const { pathname, searchParams: query } = new URL(request.url, "https://localhost");
    const { list, watch } = request.headers.accept?.includes("protobuf") ? protobuf : json;
    if (pathname === "/version") {
      response.end(version);
    } else if (pathname === "/updates") {
      void sendUpdates.promise.then((send) => send());
      response.end();
    } else if (query.has("sendInitialEvents")) {
      response.writeHead(422).end();
    } else if (query.has("watch")) {
      response.writeHead(200, { "content-type": watch.contentType }).write("");
      sendUpdates.resolve(() => response.write(watch.bytes));
    } else {
      sendUpdates = Promise.withResolvers();
      response.writeHead(200, { "content-type": list.contentType }).end(list.bytes);
    }
  }

  const certificate = await cluster.authority.issue({ name: "replay" });
  const server = createSecureServer({ ...certificate, allowHTTP1: true, maxSessionMemory: 4096 }, serve);
  const url = `https://127.0.0.1:${await listenOnLoopback(server)}`;
  const kubeconfig = await writeKubeconfig(join(cluster.directory, "updates"), {
    replay: { url, ca: cluster.ca, token: "none" },
  });
  return { kubeconfig, [Symbol.asyncDispose]: () => new Promise((resolve) => server.close(() => resolve())) };
}
