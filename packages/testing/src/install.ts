import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";

export const run = promisify(execFile);

function cachePath(name: string): string {
  const { KUBELOOM_CACHE, XDG_CACHE_HOME } = process.env;
  return join(KUBELOOM_CACHE || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "kubeloom"), name);
}

/**
 * Returns the cache entry `name`, which `fill` creates if need be. The entry is a link that appears only once it is
 * whole, so an interrupted or concurrent install is never seen half done.
 */
export async function cached(name: string, fill: (directory: string) => Promise<void>): Promise<string> {
  const entry = cachePath(name);
  if (existsSync(entry)) return entry;
  await mkdir(cachePath("."), { recursive: true });
  const holder = await mkdtemp(`${entry}.`);
  try {
    await fill(join(holder, "env"));
    await run("chmod", ["755", holder]);
    // This removes a link whose target has been deleted.
    if (!existsSync(entry)) await rm(entry, { force: true });
    await symlink(join(holder, "env"), entry);
  } catch (error) {
    await rm(holder, { recursive: true, force: true });
    // Another process may have finished the same install meanwhile.
    if (!existsSync(entry)) throw error;
  }
  return entry;
}

export function findConda(): string | undefined {
  const directories = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return ["micromamba", "mamba", "conda"]
    .flatMap((name) => directories.map((directory) => join(directory, name)))
    .find((path) => existsSync(path));
}

export async function condaCreate(prefix: string, specs: readonly string[]): Promise<void> {
  const conda = findConda();
  if (!conda) throw new Error(`Cannot install ${specs.join(" and ")}: put micromamba, mamba or conda on PATH.`);
  const options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"];
  await run(conda, ["create", "--prefix", prefix, ...options, ...specs], { maxBuffer: 1 << 26 });
}

/** Installs conda-forge packages, such as `mosquitto=2.0`, into the cache once, and returns their prefix. */
export function condaEnvironment(specs: readonly string[]): Promise<string> {
  return cached(specs.join("_").replaceAll(/[^\w.]/g, "-"), (prefix) => condaCreate(prefix, specs));
}
