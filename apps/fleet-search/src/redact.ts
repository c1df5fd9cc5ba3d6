import { kind, type Editable, type Wire } from "@kubeloom/client";
import type { V1Secret } from "@kubernetes/client-node";

export type Secret = Wire<V1Secret>;

export const SECRET = kind<V1Secret>({ apiVersion: "v1", kind: "Secret" });

/** Where tools keep a copy of a Secret, which may be of older values, or compressed. */
const COPIES = new Set([
  "kubectl.kubernetes.io/last-applied-configuration",
  "kapp.k14s.io/original",
  "objectset.rio.cattle.io/applied",
  "banzaicloud.com/last-applied",
  "openshift.io/token-secret.value",
]);

function decode(base64: string): string {
  return Buffer.from(base64, "base64").toString();
}

/** Takes the values out of a Secret before it is cached, and each annotation that may repeat one. */
export function redactSecret({ data, ...secret }: Editable<Secret>): Secret {
  const annotations = secret.metadata?.annotations ?? {};
  const encoded = Object.values(data ?? {}).filter(Boolean);
  const decoded = encoded.map((value) => decode(value).trim()).filter(Boolean);
  const values = [...encoded, ...decoded];
  for (const [name, text] of Object.entries(annotations)) {
    const looksLikeManifest = /"(string)?data"\s*:/i.test(text);
    if (COPIES.has(name) || looksLikeManifest || values.some((value) => text.includes(value))) delete annotations[name];
  }
  return secret;
}

/** One value of a Secret, as text. */
export function secretValue(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data?.[key];
  return encoded ? decode(encoded) : undefined;
}
