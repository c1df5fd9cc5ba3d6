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

/** What an authority signs with, for those that it vouches for in turn. */
const signers = new WeakMap<CertificateAuthority, { subject: string; privateKey: webcrypto.CryptoKey }>();

/** A root authority, or with an `issuer`, an intermediate one. */
export async function createCertificateAuthority({
  issuer,
}: { issuer?: CertificateAuthority } = {}): Promise<CertificateAuthority> {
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
  const subject = `CN=kubeloom-test-ca-${crypto.randomUUID()}`;
  const signer = (issuer && signers.get(issuer)) ?? { subject, privateKey: keys.privateKey };
  const own = await x509.X509CertificateGenerator.create({
    ...common,
    subject,
    issuer: signer.subject,
    publicKey: keys.publicKey,
    signingKey: signer.privateKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
  const authority: CertificateAuthority = {
    cert: `${own.toString("pem")}\n`,
    async issue({ name, groups = [], hosts = ["127.0.0.1", "localhost"] }) {
      const { publicKey, privateKey } = await newKeys();
      const issued = await x509.X509CertificateGenerator.create({
        ...common,
        subject: [{ CN: [name] }, ...groups.map((group) => ({ O: [group] }))],
        issuer: subject,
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
  signers.set(authority, { subject, privateKey: keys.privateKey });
  return authority;
}
