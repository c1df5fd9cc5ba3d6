import { once } from "node:events";
import { createSecureServer, type Http2ServerRequest, type Http2ServerResponse } from "node:http2";
import { join } from "node:path";
import { listenOnLoopback, writeKubeconfig, type TestCluster } from "@kubeloom/testing";

const CHUNK_CHARACTERS = 64 << 10;

export interface Replay extends AsyncDisposable {
  readonly kubeconfig: string;
}

async function send(response: Http2ServerResponse, pieces: Iterable<string>): Promise<void> {
  let chunk = "";
  for (const piece of pieces) {
    chunk += piece;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    if (!response.write(chunk)) await once(response, "drain");
    chunk = "";
  }
  response.write(chunk);
}

/**
 * Serves `count` pods made from a real server's: its own pods, then copies of them in further namespaces. It is for
 * sizes and rates that the real server cannot reach here. `POST /updates?count=N` sends N status changes down the open
 * watch, and `POST /expire` ends that watch with a 410.
 */
export async function replayPods(cluster: TestCluster, count: number): Promise<Replay> {
  const recorded = (await cluster.request<{ items: object[] }>("GET", "/api/v1/pods")).items.map((pod) =>
    JSON.stringify(pod),
  );
  const pod = (at: number): string =>
    recorded[at % recorded.length]!.replaceAll("team-", `team${Math.floor(at / recorded.length)}-`);
  let version = 1e8;
  let watch = Promise.withResolvers<Http2ServerResponse>();

  function* list(from: number, to: number): Generator<string> {
    const metadata = JSON.stringify({
      resourceVersion: String(version),
      continue: to < count ? String(to) : undefined,
    });
    yield `{"kind":"PodList","apiVersion":"v1","metadata":${metadata},"items":[`;
    for (let at = from; at < to; at++) yield at > from ? `,${pod(at)}` : pod(at);
    yield "]}\n";
  }

  function* updates(total: number): Generator<string> {
    for (let made = 0; made < total; made++) {
      version++;
      const time = new Date(1.8e12 + version * 1000).toISOString().replace(/\.\d+/, "");
      // A prime step, so that one pod's neighbour is not the next to change.
      const changed = pod((version * 7919) % count)
        .replace(/"resourceVersion":"\d+"/, `"resourceVersion":"${version}"`)
        .replace(/"time":"[^"]+"(?=,"fieldsType":"FieldsV1","fieldsV1":\{"f:status")/, `"time":"${time}"`)
        .replace(/("type":"Ready".*?"lastTransitionTime":)"[^"]+"/, `$1"${time}"`)
        .replace(/"restartCount":\d+/, `"restartCount":${version % 1000}`);
      yield `{"type":"MODIFIED","object":{"kind":"Pod","apiVersion":"v1",${changed.slice(1)}}\n`;
    }
  }

  async function serve(request: Http2ServerRequest, response: Http2ServerResponse): Promise<void> {
    const { pathname, searchParams: query } = new URL(request.url, "https://localhost");
    response.writeHead(query.has("sendInitialEvents") ? 422 : 200, { "content-type": "application/json" });
    if (pathname === "/updates") {
      await send(await watch.promise, updates(Number(query.get("count"))));
    } else if (pathname === "/expire") {
      const open = await watch.promise;
      watch = Promise.withResolvers();
      open.end('{"type":"ERROR","object":{"kind":"Status","code":410}}\n');
    } else if (!query.has("watch")) {
      const from = Number(query.get("continue"));
      // A list is a new client's, or follows an expiry. Either way a new watch comes next.
      if (from === 0) watch = Promise.withResolvers();
      await send(response, list(from, Math.min(count, from + (Number(query.get("limit")) || count))));
    } else if (!query.has("sendInitialEvents")) {
      response.write("");
      return watch.resolve(response);
    }
    response.end();
  }

  const server = createSecureServer(
    { ...(await cluster.authority.issue({ name: "replay" })), allowHTTP1: true },
    (request, response) => {
      serve(request, response).catch((error: unknown) => response.destroy(error as Error));
    },
  );
  const url = `https://127.0.0.1:${await listenOnLoopback(server)}`;
  const kubeconfig = await writeKubeconfig(join(cluster.directory, `replay-${count}`), {
    replay: { url, ca: cluster.ca, token: "none" },
  });
  return { kubeconfig, [Symbol.asyncDispose]: () => new Promise((resolve) => server.close(() => resolve())) };
}
