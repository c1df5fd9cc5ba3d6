import { KubeError } from "../errors.ts";

export interface ExecConfig {
  readonly apiVersion?: string;
  readonly command: string;
  readonly args?: readonly string[] | null;
  readonly env?: readonly { readonly name: string; readonly value: string }[] | null;
  readonly installHint?: string;
  readonly provideClusterInfo?: boolean;
  readonly interactiveMode?: string;
  /** The cluster's `client.authentication.k8s.io/exec` extension. */
  readonly clusterConfig?: unknown;
}

/** Credentials from a plugin or a callback. */
export interface ProvidedCredentials {
  readonly token?: string | undefined;
  readonly cert?: string | undefined;
  readonly key?: string | undefined;
}

/** The signal aborts when the client closes. */
export type CredentialsCallback = (context: {
  readonly signal: AbortSignal;
}) => ProvidedCredentials | Promise<ProvidedCredentials>;

/** How to reach one API server. Certificates and keys are PEM text. Files are read again as they change. */
export interface ClientConfig {
  /** An http or https URL, which may have a path. */
  readonly server: string;
  /** The context's namespace, for callers that want a default. Requests never assume it. */
  readonly namespace?: string | undefined;
  readonly ca?: string | undefined;
  readonly caFile?: string | undefined;
  readonly insecureSkipTlsVerify?: boolean | undefined;
  readonly tlsServerName?: string | undefined;
  /** An http, https or socks5 URL. The default comes from HTTPS_PROXY or HTTP_PROXY, and NO_PROXY. */
  readonly proxyUrl?: string | undefined;
  /** Sent to an HTTP proxy with CONNECT. */
  readonly proxyHeaders?: Readonly<Record<string, string>> | undefined;
  readonly token?: string | undefined;
  readonly tokenFile?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly cert?: string | undefined;
  readonly certFile?: string | undefined;
  readonly key?: string | undefined;
  readonly keyFile?: string | undefined;
  readonly exec?: ExecConfig | undefined;
  /** Asked before each request, so it should cache. */
  readonly credentials?: CredentialsCallback | undefined;
  readonly impersonate?: Impersonation | undefined;
}

export interface Impersonation {
  readonly user: string;
  readonly uid?: string | undefined;
  readonly groups?: readonly string[] | undefined;
  readonly extra?: Readonly<Record<string, readonly string[]>> | undefined;
}

/** The message never quotes the URL, which may hold a password. */
export function parseUrl(text: string, what: string, schemes: readonly string[]): URL {
  const url = URL.parse(text);
  if (url?.hostname && schemes.includes(url.protocol.slice(0, -1))) return url;
  throw new KubeError("BAD_CONFIG", `${what} must be a URL that starts with ${schemes.join(":// or ")}://.`);
}

/** A bare host:port means plain HTTP, as to kubectl, unless there is something that only TLS could carry. */
function schemeFor(config: ClientConfig): string {
  const hasTls = config.ca ?? config.caFile ?? config.cert ?? config.certFile ?? config.insecureSkipTlsVerify;
  const hasCredentials = config.token ?? config.tokenFile ?? config.username ?? config.exec ?? config.credentials;
  const isLocal = /^(localhost|127(\.\d+){3}|\[::1\])(:|$)/.test(config.server);
  return hasTls || (hasCredentials && !isLocal) ? "https" : "http";
}

export function serverUrl(config: ClientConfig): URL {
  const address = config.server.includes("://") ? config.server : `${schemeFor(config)}://${config.server}`;
  return parseUrl(address, "The server's address", ["https", "http"]);
}

export function fromBase64(data: string | null | undefined): string | undefined {
  return data ? Buffer.from(data, "base64").toString() : undefined;
}
