import { writeFile } from "node:fs/promises";
import { stringify } from "yaml";

/** Where a server is, and who we are to it. */
export interface Access {
  readonly url: string;
  /** The server's certificate authority, in PEM. */
  readonly ca: string;
  readonly token: string;
}

/** Writes a kubeconfig with one context per entry. The first is current. */
export async function writeKubeconfig(path: string, contexts: Readonly<Record<string, Access>>): Promise<string> {
  const entries = Object.entries(contexts);
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": entries[0]?.[0],
    clusters: entries.map(([name, { url, ca }]) => ({
      name,
      cluster: { server: url, "certificate-authority-data": btoa(ca) },
    })),
    users: entries.map(([name, { token }]) => ({ name, user: { token } })),
    contexts: entries.map(([name]) => ({ name, context: { cluster: name, user: name } })),
  };
  await writeFile(path, stringify(config, { lineWidth: 0 }), { mode: 0o600 });
  return path;
}
