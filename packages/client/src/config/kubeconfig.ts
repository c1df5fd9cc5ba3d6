import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { delimiter } from "node:path";
import { oidcCredentials } from "../auth/oidc.ts";
import { KubeError } from "../errors.ts";
import { askClientNode } from "./client-node.ts";
import { fromBase64, type ClientConfig, type ExecConfig, type Impersonation } from "./config.ts";
import { kubeconfigPaths, readKubeconfigFile, Section } from "./kubeconfig-file.ts";
import { oidcInKubeconfig } from "./oidc-store.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export interface KubeconfigOptions {
  /** A path. The default is the files in `KUBECONFIG`, else ~/.kube/config, else the pod's service account. */
  readonly kubeconfig?: string | undefined;
  /** The default is the current context. */
  readonly context?: string | undefined;
}

async function readAll(paths: readonly string[]): Promise<Section[]> {
  return (await Promise.all(paths.map(readKubeconfigFile))).filter((file) => file !== undefined);
}

function notFound(paths: readonly string[]): KubeError {
  return new KubeError("BAD_CONFIG", `There is no kubeconfig at ${paths.join(" or ")}.`);
}

/** The entries of one list across files, by name. As with kubectl, the first file that has a name wins. */
function merged(files: readonly Section[], what: "context" | "cluster" | "user"): Map<string, Section> {
  const entries = new Map<string, Section>();
  for (const file of files) {
    const own = new Set<string>();
    for (const entry of file.sections(`${what}s`)) {
      const name = entry.text("name") ?? "";
      if (own.has(name)) throw entry.problem("name", `repeats "${name}"`);
      own.add(name);
      if (!entries.has(name)) entries.set(name, entry.section(what));
    }
  }
  return entries;
}

function pem(section: Section, field: string): string | undefined {
  const text = fromBase64(section.text(field));
  if (text !== undefined && !text.includes("-----BEGIN ")) throw section.problem(field, "is not base64-encoded PEM");
  return text;
}

function execOf(user: Section, cluster: Section): ExecConfig | undefined {
  if (!user.has("exec")) return undefined;
  const exec = user.section("exec");
  const command = exec.required("command");
  return {
    apiVersion: exec.required("apiVersion"),
    // A bare name is looked up on PATH.
    command: /[/\\]/.test(command) ? exec.file("command")! : command,
    args: exec.texts("args"),
    env: exec.sections("env").map((each) => ({ name: each.required("name"), value: each.text("value") ?? "" })),
    installHint: exec.text("installHint"),
    provideClusterInfo: exec.flag("provideClusterInfo"),
    interactiveMode: exec.text("interactiveMode"),
    clusterConfig: cluster
      .sections("extensions")
      .find((each) => each.text("name") === "client.authentication.k8s.io/exec")?.fields.extension,
  };
}

function impersonationOf(user: Section): Impersonation | undefined {
  if (!user.has("as") && !user.has("as-uid") && user.texts("as-groups").length === 0) return undefined;
  const extra = user.section("as-user-extra");
  return {
    user: user.required("as"),
    uid: user.text("as-uid"),
    groups: user.texts("as-groups"),
    extra: Object.fromEntries(Object.keys(extra.fields).map((key) => [key, extra.texts(key)])),
  };
}

/** An `auth-provider` other than oidc is client-node's to run. */
async function authProviderOf(user: Section, name: string, server: string): Promise<ClientConfig["credentials"]> {
  // As with kubectl, a token comes first.
  if (!user.has("auth-provider") || user.has("token") || user.has("tokenFile")) return undefined;
  const provider = user.section("auth-provider");
  if (provider.text("name") === "oidc") return oidcCredentials(oidcInKubeconfig(provider, name));
  const { KubeConfig } = await import("@kubernetes/client-node").catch(() => {
    throw user.problem("auth-provider", "needs the package @kubernetes/client-node; install it");
  });
  const kubeConfig = new KubeConfig();
  kubeConfig.loadFromClusterAndUser(
    { name: "cluster", server, skipTLSVerify: false },
    { name: "user", authProvider: user.fields["auth-provider"] },
  );
  return () => askClientNode(kubeConfig);
}

async function inCluster(host: string): Promise<ClientConfig> {
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${process.env.KUBERNETES_SERVICE_PORT || 443}`,
    caFile: `${SERVICE_ACCOUNT}/ca.crt`,
    tokenFile: `${SERVICE_ACCOUNT}/token`,
    namespace: (await readFile(`${SERVICE_ACCOUNT}/namespace`, "utf8").catch(() => undefined))?.trim(),
  };
}

/** The names of a kubeconfig's contexts. */
export async function listContexts({ kubeconfig }: KubeconfigOptions = {}): Promise<string[]> {
  const paths = kubeconfigPaths(kubeconfig);
  const files = await readAll(paths);
  if (files.length === 0) throw notFound(paths);
  return [...merged(files, "context").keys()];
}

/** Reads one context of a kubeconfig the way kubectl does. It makes no request and runs no plugin. */
export async function loadConfig(options: KubeconfigOptions = {}): Promise<ClientConfig> {
  // A bare path would be ignored, and the default cluster taken for the one that was meant.
  if (typeof options !== "object") throw new TypeError("Give a kubeconfig's path as { kubeconfig: path }.");
  const { kubeconfig, context: wanted } = options;
  const paths = kubeconfigPaths(kubeconfig);
  const files = await readAll(paths);
  const host = process.env.KUBERNETES_SERVICE_HOST;
  const isBlank = files.every((file) => file.sections("clusters").length === 0);
  // A kubeconfig that was asked for and is missing must not turn into this pod's own cluster.
  if (isBlank && host && !kubeconfig && !wanted && !process.env.KUBECONFIG) return inCluster(host);
  if (files.length === 0) throw notFound(paths);
  const invalid = (why: string): KubeError =>
    new KubeError("BAD_CONFIG", `Kubeconfig ${paths.join(delimiter)} ${why}.`);
  const find = (what: "context" | "cluster" | "user", name: string): Section => {
    const entries = merged(files, what);
    const entry = entries.get(name);
    if (!entry) throw invalid(`has no ${what} "${name}"; it has ${[...entries.keys()].join(", ") || "none"}`);
    return entry;
  };
  const name = wanted || files.map((file) => file.text("current-context")).find(Boolean);
  if (!name) throw invalid("has no current-context; set one, or name a context");
  const context = find("context", name);
  const cluster = find("cluster", context.required("cluster"));
  const server = cluster.required("server");
  const userName = context.text("user") ?? "";
  // Only a server without TLS, such as `kubectl proxy`, can do without the user that the context names.
  const needsUser = userName !== "" && server.startsWith("https://");
  const user = needsUser ? find("user", userName) : (merged(files, "user").get(userName) ?? new Section({}, "", ""));
  const hasCertificate = user.has("client-certificate") || user.has("client-certificate-data");
  return {
    server,
    namespace: context.text("namespace"),
    ca: pem(cluster, "certificate-authority-data"),
    caFile: cluster.file("certificate-authority"),
    insecureSkipTlsVerify: cluster.flag("insecure-skip-tls-verify"),
    tlsServerName: cluster.text("tls-server-name"),
    proxyUrl: cluster.text("proxy-url"),
    token: user.text("token"),
    tokenFile: user.file("tokenFile"),
    username: user.text("username"),
    password: user.text("password"),
    cert: pem(user, "client-certificate-data"),
    certFile: user.file("client-certificate"),
    key: hasCertificate ? pem(user, "client-key-data") : undefined,
    keyFile: hasCertificate ? user.file("client-key") : undefined,
    exec: execOf(user, cluster),
    credentials: await authProviderOf(user, userName, server),
    impersonate: impersonationOf(user),
  };
}
