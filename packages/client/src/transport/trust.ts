import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import { checkServerIdentity, getCACertificates, type ConnectionOptions, type PeerCertificate } from "node:tls";

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Node's own authorities, and the machine's, which are those that kubectl trusts. */
export function publicAuthorities(): string[] {
  return [...new Set([...getCACertificates("default"), ...getCACertificates("system")])];
}

/** The certificates of a bundle, one by one, so that a broken one does not hide those after it. */
export function certificatesIn(bundle: string): string[] {
  return bundle.match(PEM_CERTIFICATE) ?? [bundle];
}

/** Addresses are left to OpenSSL: several Node releases match no IPv6 address (https://github.com/nodejs/node/issues/64144). */
function checkName(name: string, certificate: PeerCertificate): Error | undefined {
  if (!isIP(name)) return checkServerIdentity(name, certificate);
  if (new X509Certificate(certificate.raw).checkIP(name)) return undefined;
  const names = certificate.subjectaltname ?? "no address";
  return new Error(`The address ${name} does not match the certificate, which is for ${names}.`);
}

/** The TLS options that accept a peer of this name under these authorities. */
export function trusting(name: string, authorities: string[]): ConnectionOptions {
  return {
    ca: authorities,
    // As in Go, a trusted certificate need not be a root: it may be an intermediate, or the server's own.
    allowPartialTrustChain: true,
    servername: isIP(name) ? undefined : name,
    checkServerIdentity: (_, certificate) => checkName(name, certificate),
  };
}
