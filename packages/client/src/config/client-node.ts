import { oidcCredentials, type OidcStore } from "../auth/oidc.ts";
import { KubeError } from "../errors.ts";
import {
  fromBase64,
  type ClientConfig,
  type CredentialsCallback,
  type ExecConfig,
  type ProvidedCredentials,
} from "./config.ts";
import { findOidcInKubeconfigs } from "./oidc-store.ts";

type Maybe<T> = T | null | undefined;

/** The part of client-node's `KubeConfig` that is used. */
export interface KubeConfigLike {
  getCurrentContext(): string;
  getContextObject(name: string): Maybe<{ readonly namespace?: string }>;
  getCurrentCluster(): Maybe<{
    readonly server: string;
    readonly caData?: string;
    readonly caFile?: string;
    readonly skipTLSVerify?: boolean;
    readonly tlsServerName?: string;
    readonly proxyUrl?: string;
  }>;
  getCurrentUser(): Maybe<{
    readonly token?: string;
    readonly username?: string;
    readonly password?: string;
    readonly certData?: string;
    readonly certFile?: string;
    readonly keyData?: string;
    readonly keyFile?: string;
    readonly impersonateUser?: string;
    readonly exec?: ExecConfig;
    readonly authProvider?: { readonly name?: string; readonly config?: Record<string, string | undefined> };
  }>;
  applyToHTTPSOptions(options: object): Promise<void>;
}

/** Has client-node's own authenticators produce the credentials. */
export async function askClientNode(kubeConfig: KubeConfigLike): Promise<ProvidedCredentials> {
  const options: { headers?: Record<string, string>; cert?: Buffer | string; key?: Buffer | string } = {};
  await kubeConfig.applyToHTTPSOptions(options);
  const token = options.headers?.Authorization?.replace(/^Bearer /, "");
  return { token, cert: options.cert?.toString(), key: options.key?.toString() };
}

const oidcBySettings = new WeakMap<object, CredentialsCallback>();

/**
 * client-node's own OIDC refresh fails. The new tokens go into the KubeConfig. That does not know its file, which is
 * looked for where kubectl would look, so that kubectl is not left with a spent refresh token.
 */
function oidcOf(settings: Record<string, string | undefined>): CredentialsCallback {
  let file: OidcStore | undefined;
  const credentials =
    oidcBySettings.get(settings) ??
    oidcCredentials({
      description: "the KubeConfig",
      initial: { ...settings },
      read: async () => (await file?.read()) ?? { ...settings },
      async save(tokens) {
        Object.assign(settings, tokens);
        await file?.save(tokens);
      },
      async exclusively(work, signal) {
        file ??= await findOidcInKubeconfigs(settings["refresh-token"] ?? "").catch(() => undefined);
        return file ? file.exclusively(work, signal) : work();
      },
    });
  oidcBySettings.set(settings, credentials);
  return credentials;
}

export function fromClientNode(kubeConfig: KubeConfigLike): ClientConfig {
  const cluster = kubeConfig.getCurrentCluster();
  if (!cluster) throw new KubeError("BAD_CONFIG", "The KubeConfig has no current cluster. Load one into it first.");
  const user = kubeConfig.getCurrentUser() ?? {};
  const tokenFile = user.authProvider?.config?.tokenFile;
  // Only client-node can apply a plugin policy or a custom authenticator that was set on it.
  const internals = kubeConfig as { execAuth?: { policy?: unknown }; custom_authenticators?: unknown[] };
  const delegated = Boolean(
    (user.authProvider && !tokenFile) ||
    (user.exec && internals.execAuth?.policy) ||
    internals.custom_authenticators?.length,
  );
  const oidc = user.authProvider?.name === "oidc" && oidcOf(user.authProvider.config ?? {});
  return {
    server: cluster.server,
    namespace: kubeConfig.getContextObject(kubeConfig.getCurrentContext())?.namespace?.trim(),
    ca: fromBase64(cluster.caData),
    caFile: cluster.caFile,
    insecureSkipTlsVerify: cluster.skipTLSVerify,
    tlsServerName: cluster.tlsServerName,
    proxyUrl: cluster.proxyUrl,
    token: user.token,
    tokenFile,
    username: user.username,
    password: user.password,
    cert: fromBase64(user.certData),
    certFile: user.certFile,
    key: fromBase64(user.keyData),
    keyFile: user.keyFile,
    exec: delegated ? undefined : user.exec,
    credentials: oidc || (delegated ? () => askClientNode(kubeConfig) : undefined),
    impersonate: user.impersonateUser ? { user: user.impersonateUser } : undefined,
  };
}
