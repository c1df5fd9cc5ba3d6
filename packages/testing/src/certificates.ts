import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

/** A certificate and its private key, in PEM. */
export interface Certificate {
  readonly cert: string;
  readonly key: string;
}

export interface CertificateAuthority {
  /** The authority's own certificate, in PEM. */
  readonly cert: string;
  /** Issues a certificate for servers and clients. Kubernetes reads `name` as the user and `groups` as its groups. */
  issue(subject: { name: string; groups?: readonly string[]; hosts?: readonly string[] }): Promise<Certificate>;
}

export async function createCertificateAuthority(): Promise<CertificateAuthority> {
  await import("reflect-metadata");
  const x509 = await import("@peculiar/x509");
  const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
    webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  const common = {
    signingAlgorithm: ALGORITHM,
    notBefore: new Date(Date.now() - DAY_MS),
    notAfter: new Date(Date.now() + 365 * DAY_MS),
  };
  const keys = await newKeys();
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...common,
    name: `CN=kubeloom-test-ca-${crypto.randomUUID()}`,
    keys,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  return {
    cert: `${root.toString("pem")}\n`,
    async issue({ name, groups = [], hosts = ["127.0.0.1", "localhost"] }) {
      const { publicKey, privateKey } = await newKeys();
      const issued = await x509.X509CertificateGenerator.create({
        ...common,
        subject: [{ CN: [name] }, ...groups.map((group) => ({ O: [group] }))],
        issuer: root.subject,
        publicKey,
        signingKey: keys.privateKey,
        extensions: [
          new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
          new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth, x509.ExtendedKeyUsage.clientAuth]),
        ],
      });
      const key = KeyObject.from(privateKey).export({ type: "sec1", format: "pem" }).toString();
      return { cert: `${issued.toString("pem")}\n`, key };
    },
  };
}
