import { createHash } from "node:crypto";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { run } from "./install.ts";

const INDEX = "https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml";

interface Index {
  releases: Record<string, Record<string, { hash: string; selfLink: string } | undefined>>;
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return Buffer.from(await response.arrayBuffer());
}

/** Unpacks the newest envtest release of `version` (such as 1.34) into `prefix`/bin, after checking its SHA-512. */
export async function installEnvtest(prefix: string, version: string): Promise<void> {
  const { releases } = parse((await download(process.env.KUBELOOM_ENVTEST_INDEX || INDEX)).toString()) as Index;
  const platform = `${process.platform}-${process.arch === "x64" ? "amd64" : process.arch}`;
  const archive = Object.keys(releases)
    .filter((release) => `${release}.`.startsWith(`v${version}.`))
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }))
    .map((release) => releases[release]?.[`envtest-${release}-${platform}.tar.gz`])
    .find(Boolean);
  if (!archive) throw new Error(`There is no envtest release of Kubernetes ${version} for ${platform}.`);

  const bytes = await download(archive.selfLink);
  if (createHash("sha512").update(bytes).digest("hex") !== archive.hash) {
    throw new Error(`${archive.selfLink} does not match its published checksum.`);
  }
  const file = join(prefix, "envtest.tar.gz");
  await mkdir(join(prefix, "bin"), { recursive: true });
  await writeFile(file, bytes);
  // The programs lie in controller-tools/envtest/.
  await run("tar", ["-xzf", file, "-C", join(prefix, "bin"), "--strip-components=2"]);
  await rm(file);
}
