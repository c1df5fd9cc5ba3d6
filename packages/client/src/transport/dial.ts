import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { connect as connectTcp, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { onAbort } from "../abort.ts";
import type { Credentials } from "../auth/authenticator.ts";
import type { ClientConfig } from "../config/config.ts";
import { KubeError, messageOf } from "../errors.ts";
import { http } from "./node-http.ts";
import { hostOf, portOf } from "./proxy.ts";
import { certificatesIn, publicAuthorities, trusting } from "./trust.ts";
import { Watchdog } from "./watchdog.ts";

export interface Route {
  readonly server: URL;
  readonly proxy: URL | undefined;
  readonly config: ClientConfig;
  /** How long a peer may stay silent. */
  readonly deadLinkMs: number;
}

async function throughHttpProxy(
  socket: Socket,
  { server, config }: Route,
  proxy: URL,
  signal: AbortSignal,
): Promise<void> {
  const target = `${server.hostname}:${portOf(server)}`;
  const headers: Record<string, string> = { host: target, ...config.proxyHeaders };
  if (proxy.username) {
    const login = decodeURIComponent(`${proxy.username}:${proxy.password}`);
    headers["proxy-authorization"] = `Basic ${Buffer.from(login).toString("base64")}`;
  }
  const tunnel = http.request({ method: "CONNECT", path: target, headers, createConnection: () => socket });
  const [{ statusCode }] = (await once(tunnel.on("error", () => {}).end(), "connect", { signal })) as [IncomingMessage];
  if (statusCode !== 200) throw new Error(`the proxy answered ${statusCode}`);
}

async function throughSocks(socket: Socket, { server }: Route, proxy: URL): Promise<void> {
  const { SocksClient } = await import("socks");
  const userId = decodeURIComponent(proxy.username);
  const password = decodeURIComponent(proxy.password);
  await SocksClient.createConnection({
    command: "connect",
    proxy: { host: hostOf(proxy), port: portOf(proxy), type: 5, userId, password },
    destination: { host: hostOf(server), port: portOf(server) },
    existing_socket: socket,
  }).catch((error: unknown) => {
    // The library's error carries its options, password included.
    throw new Error(messageOf(error));
  });
}

/** Opens a socket to the server: through the proxy if there is one, and in TLS for https. */
export async function dial(route: Route, { ca, cert, key }: Credentials, closed: AbortSignal): Promise<Socket> {
  const { server, proxy, config } = route;
  const attempt = new AbortController();
  const { signal } = attempt;
  const cancel = (): void => attempt.abort(new Error("no answer"));
  const watchdog = new Watchdog(route.deadLinkMs, cancel);
  const unlisten = onAbort(closed, cancel);
  const layers: Socket[] = [];
  const dropAll = (): void => layers.forEach((layer) => layer.destroy());
  signal.addEventListener("abort", dropAll);
  const open = async (layer: Socket, event: string): Promise<Socket> => {
    layers.push(layer.on("error", () => {}));
    await once(layer, event, { signal });
    return layer;
  };
  try {
    closed.throwIfAborted();
    const first = proxy ?? server;
    const keepAlive = { keepAlive: true, keepAliveInitialDelay: 30_000 };
    let socket = await open(
      connectTcp({ host: hostOf(first), port: portOf(first), noDelay: true, ...keepAlive }),
      "connect",
    );
    if (proxy?.protocol === "https:") {
      // kubectl checks a proxy against the cluster's authority.
      const authorities = [...publicAuthorities(), ...(ca ? certificatesIn(ca) : [])];
      socket = await open(connectTls({ socket, ...trusting(hostOf(proxy), authorities) }), "secureConnect");
    }
    if (proxy?.protocol.startsWith("socks")) await throughSocks(socket, route, proxy);
    else if (proxy) await throughHttpProxy(socket, route, proxy, signal);
    if (server.protocol === "http:") return socket;

    const name = config.tlsServerName || hostOf(server);
    const secure = connectTls({
      socket,
      ...trusting(name, ca ? certificatesIn(ca) : publicAuthorities()),
      cert,
      key,
      rejectUnauthorized: !config.insecureSkipTlsVerify,
      ALPNProtocols: ["h2", "http/1.1"],
    });
    return await open(secure, "secureConnect");
  } catch (error) {
    dropAll();
    const cause: unknown = signal.aborted ? signal.reason : error;
    const via = proxy ? ` through ${proxy.host}` : "";
    throw new KubeError("CONNECTION_FAILED", `Cannot connect to ${server.host}${via}: ${messageOf(cause)}`, { cause });
  } finally {
    watchdog.stop();
    unlisten();
  }
}
