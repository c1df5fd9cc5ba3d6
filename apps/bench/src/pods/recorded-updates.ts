import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { join } from "node:path";
import { connect, type ByteStream, type KubeObject } from "@kubeloom/client";
import { inParallel, listenOnLoopback, writeKubeconfig, type TestCluster } from "@kubeloom/testing";
import type { Replay } from "./replay-server.ts";

const ENCODINGS = ["application/vnd.kubernetes.protobuf", "application/json"];
const PATH = "/api/v1/pods";

interface Recorded {
  readonly contentType: string;
  readonly bytes: Buffer;
}

interface Recording {
  readonly list: Recorded;
  readonly watch: Recorded;
}

/** Reads to the end, or until `lastWord` has come and the stream has paused. */
async function record(stream: ByteStream, lastWord?: string): Promise<Recorded> {
  const all: Buffer[] = [];
  for (let chunks = await stream.read(); chunks; chunks = await stream.read({ maxWaitMs: 500 })) {
    all.push(...chunks);
    if (lastWord && chunks.length === 0 && Buffer.concat(all.slice(-50)).includes(lastWord)) break;
  }
  stream.close();
  return { contentType: stream.headers["content-type"]!, bytes: Buffer.concat(all) };
}

/** Changes the status of one pod after another, as a kubelet does at a restart, and then deletes one. */
async function update(cluster: TestCluster, pods: readonly KubeObject[], count: number): Promise<void> {
  const pathOf = ({ metadata }: KubeObject): string =>
    `/api/v1/namespaces/${metadata?.namespace}/pods/${metadata?.name}`;
  await inParallel(Array(count).keys(), (step) => {
    // A prime step, so that one pod's neighbour is not the next to change.
    const pod = pods[(step * 7919) % pods.length]!;
    const { conditions, containerStatuses } = (pod as { status: Record<string, { type?: string }[]> }).status;
    const lastTransitionTime = new Date(1.8e12 + step * 1000);
    const status = {
      conditions: conditions!.map((each) => (each.type === "Ready" ? { ...each, lastTransitionTime } : each)),
      containerStatuses: containerStatuses!.map((each) => ({ ...each, restartCount: 2 + step })),
    };
    return cluster.request("PATCH", `${pathOf(pod)}/status?fieldManager=kubelet`, { status });
  });
  await cluster.request("DELETE", `${pathOf(pods[0]!)}?gracePeriodSeconds=0`);
}

/** What the real server sends, in each encoding: a list of its pods, and a watch of `count` updates and a delete. */
async function recordUpdates(cluster: TestCluster, count: number): Promise<Recording[]> {
  const client = await connect({ kubeconfig: cluster.kubeconfig });
  const { items, metadata } = await cluster.request<KubeObject & { items: KubeObject[] }>("GET", PATH);
  const query = { watch: true, resourceVersion: metadata?.resourceVersion };
  const lists = await Promise.all(ENCODINGS.map(async (accept) => record(await client.stream(PATH, { accept }))));
  const streams = await Promise.all(ENCODINGS.map((accept) => client.stream(PATH, { accept, query })));
  const [watches] = await Promise.all([
    Promise.all(streams.map((stream) => record(stream, "DELETED"))),
    update(cluster, items, count),
  ]);
  await client.close();
  return lists.map((list, at) => ({ list, watch: watches[at]! }));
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
