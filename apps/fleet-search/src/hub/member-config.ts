import type { ClientConfig } from "@kubeloom/client";
import { findCondition } from "@kubeloom/controller";
import { secretValue } from "../redact.ts";
import type { SecretWatch } from "./secrets.ts";
import type { Cluster } from "./types.ts";

export function isReady({ status }: Cluster): boolean {
  return findCondition(status?.conditions, "Ready")?.status === "True";
}

/** How to reach a member. Throws with the reason if it cannot or must not be. */
export function memberConfig(cluster: Cluster, watch: SecretWatch | undefined): ClientConfig {
  const { apiEndpoint, insecureSkipTLSVerification, proxyURL, proxyHeader } = cluster.spec ?? {};
  if (!isReady(cluster)) throw new Error("The Cluster's Ready condition is not True.");
  if (!apiEndpoint) throw new Error("The Cluster has no spec.apiEndpoint.");
  if (!watch) throw new Error("The Cluster has no spec.secretRef.");
  const { secret, key } = watch;
  if (!secret) throw new Error(`Secret ${key} does not exist.`);
  const token = secretValue(secret, "token")?.trim();
  const ca = insecureSkipTLSVerification ? undefined : secretValue(secret, "caBundle");
  if (!token) throw new Error(`Secret ${key} has no token.`);
  if (!ca && !insecureSkipTLSVerification) throw new Error(`Secret ${key} has no caBundle.`);
  return {
    server: apiEndpoint,
    token,
    ca,
    insecureSkipTlsVerify: insecureSkipTLSVerification,
    ...(proxyURL && { proxyUrl: proxyURL, proxyHeaders: proxyHeader }),
  };
}
