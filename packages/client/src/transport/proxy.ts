import { BlockList, isIP } from "node:net";
import { parseUrl } from "../config/config.ts";

const SCHEMES = ["http", "https", "socks5", "socks5h"];

export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

const DEFAULT_PORTS: Readonly<Record<string, number>> = { "https:": 443, "http:": 80 };
const SOCKS_PORT = 1080;

export function portOf(url: URL): number {
  return Number(url.port) || (DEFAULT_PORTS[url.protocol] ?? SOCKS_PORT);
}

function inSubnet(host: string, network: string, bits: number): boolean {
  const family = isIP(network);
  if (!family || family !== isIP(host) || !(bits <= (family === 4 ? 32 : 128))) return false;
  const list = new BlockList();
  list.addSubnet(network, bits, family === 4 ? "ipv4" : "ipv6");
  return list.check(host, family === 4 ? "ipv4" : "ipv6");
}

/** One NO_PROXY entry, as Go reads it: `*`, a CIDR block, or a host with an optional port and leading `.` or `*.`. */
function exempts(entry: string, host: string, port: number): boolean {
  if (entry === "*" || entry === host) return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return inSubnet(host, network, Number(bits));
  const [, name = "", only] = /^\*?\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || (only && Number(only) !== port)) return false;
  return name.startsWith(".") ? host.endsWith(name) : host === name || host.endsWith(`.${name}`);
}

export function isLoopback(url: URL): boolean {
  return ["localhost", "::1"].includes(hostOf(url)) || inSubnet(hostOf(url), "127.0.0.0", 8);
}

/** The proxy to reach `server` through. As with kubectl, the environment's proxy is not used for loopback. */
export function proxyFor(server: URL, configured: string | undefined, env = process.env): URL | undefined {
  if (configured) return parseUrl(configured, "proxy-url", SCHEMES);
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const address = env[variable] || env[variable.toLowerCase()];
  if (!address || isLoopback(server)) return undefined;
  const exempt = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(",");
  if (exempt.some((entry) => exempts(entry.trim(), hostOf(server), portOf(server)))) return undefined;
  return parseUrl(address.includes("://") ? address : `http://${address}`, variable, SCHEMES);
}
