import { once } from "node:events";
import { createSecureServer, type Http2ServerResponse, type ServerHttp2Session } from "node:http2";
import { createCertificateAuthority, listenOnLoopback, seededRandom } from "@kubeloom/testing";

export const OBJECTS = 10;
const LINES_PER_WRITE = 500;

export function clusterName(at: number): string {
  return (Math.imul(at + 1, 0x9e3779b1) >>> 0).toString(36).padStart(16, "c");
}

export interface GeneratedShard {
  readonly url: string;
  readonly ca: string;
  /** How many watches on ConfigMaps there have been. */
  readonly watches: number;
  stop(): Promise<void>;
}

/**
 * Serves lists and watches of made-up objects as a virtual workspace does, since storing 100,000 real ones would take
 * minutes and change nothing on the client's side. `POST /events/N` sends N updates of random objects,
 * and `POST /withdraw` deletes the endpoint slice.
 */
export async function startGeneratedShard(clusters: number, seed: number): Promise<GeneratedShard> {
  const authority = await createCertificateAuthority();
  const random = seededRandom(seed);
  const sessions = new Set<ServerHttp2Session>();
  let version = 0;
  let watches = 0;
  const open = new Map<string, PromiseWithResolvers<Http2ServerResponse>>();
  /** A client is ready after its list, and may ask for events before its watch has come. */
  const opened = (resource: string): PromiseWithResolvers<Http2ServerResponse> => {
    if (!open.has(resource)) open.set(resource, Promise.withResolvers());
    return open.get(resource)!;
  };

  const metadata = (cluster: number, name: string, namespace?: string): object => ({
    name,
    namespace,
    uid: `00000000-0000-4000-8000-${clusterName(cluster).slice(-7)}${name}`,
    resourceVersion: String(++version),
    creationTimestamp: "2026-01-01T00:00:00Z",
    annotations: { "kcp.io/cluster": clusterName(cluster) },
  });
  const configMap = (at: number): object => ({
    kind: "ConfigMap",
    apiVersion: "v1",
    metadata: metadata(Math.floor(at / OBJECTS), `cm-${at % OBJECTS}`, "default"),
    data: { color: at % 2 ? "red" : "blue", revision: String(version) },
  });
  const binding = (at: number): object => ({
    metadata: metadata(at, "export"),
    status: { conditions: [{ type: "Ready", status: "True" }] },
  });
  const slice = (): object => ({ metadata: metadata(0, "export"), status: { endpoints: [{ url }] } });
  const collections: Record<string, [number, (at: number) => object]> = {
    configmaps: [clusters * OBJECTS, configMap],
    apibindings: [clusters, binding],
    apiexportendpointslices: [1, slice],
  };

  async function send(
    to: Http2ServerResponse,
    type: string,
    count: number,
    make: (at: number) => object,
  ): Promise<void> {
    for (let from = 0; from < count; from += LINES_PER_WRITE) {
      const length = Math.min(LINES_PER_WRITE, count - from);
      const lines = Array.from({ length }, (_, at) => `${JSON.stringify({ type, object: make(from + at) })}\n`);
      if (!to.write(lines.join(""))) await once(to, "drain");
    }
  }

  async function serve({ pathname: path, searchParams }: URL, response: Http2ServerResponse): Promise<void> {
    const last = path.split("/").at(-1)!;
    if (path.startsWith("/events/")) {
      await send(await opened("configmaps").promise, "MODIFIED", Number(last), () =>
        configMap(Math.floor(random() * clusters * OBJECTS)),
      );
      response.end("{}");
      return;
    }
    if (path === "/withdraw") {
      await send(await opened("apiexportendpointslices").promise, "DELETED", 1, slice);
      response.end("{}");
      return;
    }
    if (searchParams.has("watch")) {
      opened(last).resolve(response);
      if (last === "configmaps") watches++;
      response.write("");
      return;
    }
    const [length, make] = collections[last]!;
    const items = Array.from({ length }, (_, at) => make(at));
    response.end(JSON.stringify({ metadata: { resourceVersion: String(version) }, items }));
  }

  const server = createSecureServer(
    { ...(await authority.issue({ name: "shard" })), maxSessionMemory: 1024 },
    (request, response) => {
      serve(new URL(request.url, origin), response).catch((error: Error) => response.destroy(error));
    },
  ).on("session", (session) => sessions.add(session));
  const origin = `https://127.0.0.1:${await listenOnLoopback(server)}`;
  const url = `${origin}/services/apiexport/root/export`;
  return {
    url,
    ca: authority.cert,
    get watches() {
      return watches;
    },
    async stop() {
      for (const session of sessions) session.destroy();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
