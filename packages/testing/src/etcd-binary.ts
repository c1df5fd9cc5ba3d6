import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { kubernetesBinary } from "./binaries.ts";
import { cached, run } from "./install.ts";

/** From this version on, kube-apiserver answers consistent and streaming lists from its watch cache. */
const RECENT = "3.5.13";

const DEBIAN_SOURCES = "/etc/apt/sources.list.d/debian.sources";
const DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg";
const DEBIAN_RELEASE = "trixie";
const APT_TIMEOUT_MS = 60_000;

export async function etcdVersion(binary: string): Promise<string> {
  const { stdout } = await run(binary, ["--version"]);
  return /\d+\.\d+\.\d+/.exec(stdout)![0];
}

async function isRecent(binary: string): Promise<boolean> {
  return (await etcdVersion(binary)).localeCompare(RECENT, "en", { numeric: true }) >= 0;
}

/** Unpacks Debian's etcd from the mirror that the machine uses. It needs no root, and changes nothing else. */
async function unpackFromDebian(directory: string): Promise<void> {
  const mirror = /^URIs:\s*(\S+)/m.exec(await readFile(DEBIAN_SOURCES, "utf8"))![1];
  const sources = join(directory, "sources.list");
  for (const folder of ["lists/partial", "cache", "parts"]) await mkdir(join(directory, folder), { recursive: true });
  await writeFile(sources, `deb [signed-by=${DEBIAN_KEYS}] ${mirror} ${DEBIAN_RELEASE} main\n`);
  const settings = [
    `-oDir::Etc::SourceList=${sources}`,
    `-oDir::Etc::SourceParts=${join(directory, "parts")}`,
    `-oDir::State::Lists=${join(directory, "lists")}`,
    `-oDir::Cache=${join(directory, "cache")}`,
  ];
  await run("apt-get", [...settings, "update"], { timeout: APT_TIMEOUT_MS });
  await run("apt-get", [...settings, "download", "etcd-server"], { cwd: directory, timeout: APT_TIMEOUT_MS });
  const archive = (await readdir(directory)).find((name) => name.endsWith(".deb"))!;
  await run("dpkg-deb", ["--extract", archive, "."], { cwd: directory });
}

async function find(): Promise<string> {
  const bundled = await kubernetesBinary("etcd");
  if (process.env.KUBEBUILDER_ASSETS || !existsSync(DEBIAN_SOURCES) || (await isRecent(bundled))) return bundled;
  try {
    const debian = join(await cached(`etcd-${DEBIAN_RELEASE}`, unpackFromDebian), "usr/bin/etcd");
    return (await isRecent(debian)) ? debian : bundled;
  } catch (error) {
    const [reason] = (error as Error).message.split("\n");
    console.error(
      `kubeloom: using an old etcd, as Debian's is not to be had (${reason}). KUBELOOM_ETCD names another.`,
    );
    return bundled;
  }
}

let found: Promise<string> | undefined;

/** `KUBELOOM_ETCD`, else the etcd that comes with the API server. If that is old, Debian's newer one where it can be had. */
export async function etcdBinary(): Promise<string> {
  return process.env.KUBELOOM_ETCD || (found ??= find());
}
