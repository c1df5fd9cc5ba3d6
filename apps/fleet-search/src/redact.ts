import { kind, type Editable, type KubeObject } from "@kubeloom/client";

export interface Secret extends KubeObject {
  readonly data?: Readonly<Record<string, string>>;
}

export const SECRET = kind<Secret>({ apiVersion: "v1", kind: "Secret" });

/** Where tools keep a copy of a Secret, which may be of older values, or compressed. */
const COPIES = new Set([
  "kubectl.kubernetes.io/last-applied-configuration",
  "kapp.k14s.io/original",
  "objectset.rio.cattle.io/applied",
  "banzaicloud.com/last-applied",
  "openshift.io/token-secret.value",
]);

/** Takes the values out of a Secret before it is cached, and each annotation that may repeat one. */
export function redactSecret({ data, ...secret }: Editable<Secret>): Secret {
  const annotations = secret.metadata?.annotations ?? {};
  const values = Object.values(data ?? {})
    .flatMap((encoded) => [
      encoded,
      Buffer.from(encoded ?? "", "base64")
        .toString()
        .trim(),
    ])
    .filter(Boolean);
  for (const [name, text] of Object.entries(annotations)) {
    if (COPIES.has(name) || /"(string)?data"\s*:/i.test(text) || values.some((value) => text.includes(value)))
      delete annotations[name];
  }
  return secret;
}

/** One value of a Secret, as text. */
export function secretValue(secret: Secret | undefined, key: string): string | undefined {
  const encoded = secret?.data?.[key];
  return encoded ? Buffer.from(encoded, "base64").toString() : undefined;
}
