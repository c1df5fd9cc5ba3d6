import { randomUUID } from "node:crypto";
import { chmod, chown, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { sleep } from "../abort.ts";
import type { OidcSettings, OidcStore, OidcTokens } from "../auth/oidc.ts";
import { decodeText } from "../text.ts";
import { parseYaml } from "../yaml.ts";
import { kubeconfigPaths, readKubeconfigFile, Section } from "./kubeconfig-file.ts";

/** Longer than a refresh may take. A lock of this age was left by a process that died. */
const ABANDONED_LOCK_MS = 60_000;

function codeOf(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? "";
}

function settingsOf(provider: Section): OidcSettings {
  const config = provider.section("config");
  return Object.fromEntries(Object.keys(config.fields).map((field) => [field, config.text(field)]));
}

function providerIn(kubeconfig: Section | undefined, user: string): Section | undefined {
  const entry = kubeconfig?.sections("users").find((each) => (each.text("name") ?? "") === user);
  const fields = entry?.section("user");
  return fields?.has("auth-provider") ? fields.section("auth-provider") : undefined;
}

/** Replaces a file in one step, behind any link, with the same owner and mode. */
async function replaceFile(file: string, content: string): Promise<void> {
  const target = await realpath(file);
  const { mode, uid, gid } = await stat(target);
  const temporary = `${target}.${randomUUID()}`;
  try {
    await writeFile(temporary, content, { mode: 0o600, flush: true });
    await chown(temporary, uid, gid);
    await chmod(temporary, mode);
    await rename(temporary, target);
  } catch (error) {
    await rm(temporary, { force: true });
    // A file that is mounted by itself, or whose folder is not ours, can only be written in place. After any other
    // failure, such as a full disk, that would destroy it.
    if (!["EACCES", "EPERM", "EROFS", "EBUSY"].includes(codeOf(error))) throw error;
    await writeFile(target, content);
  }
}

/** Like kubectl, it writes the file anew from its values, so comments go. JSON stays JSON. */
async function saveTokens(file: string, user: string, tokens: OidcTokens): Promise<void> {
  const bytes = await readFile(file);
  const documents = (await parseYaml(bytes, `Kubeconfig ${file}`, { repeatedKeys: true })).map((each) => each.value());
  const provider = providerIn(new Section(documents[0], file, ""), user);
  if (!provider) return;
  Object.assign(provider.section("config").fields, tokens);
  const { stringify } = await import("yaml");
  const isJson = (await decodeText(bytes)).trimStart().startsWith("{");
  const format = (value: unknown): string =>
    isJson ? `${JSON.stringify(value, undefined, 2)}\n` : stringify(value, { compat: "yaml-1.1", lineWidth: 0 });
  await replaceFile(file, documents.map(format).join("---\n"));
}

async function isAbandoned(lock: string): Promise<boolean> {
  const [{ mtimeMs }, holder] = await Promise.all([stat(lock), readFile(lock, "utf8")]);
  if (Date.now() - mtimeMs >= ABANDONED_LOCK_MS) return true;
  const [host, pid] = holder.split(" ");
  try {
    // Signal 0 only asks whether the process exists.
    if (host === hostname()) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}

/** Returns when the lock is ours, or none can be made: beside a read-only file there is nothing to guard. */
async function takeLock(lock: string, signal: AbortSignal): Promise<void> {
  for (;;) {
    try {
      if (await isAbandoned(lock).catch(() => false)) await rm(lock, { force: true });
      return await writeFile(lock, `${hostname()} ${process.pid}`, { flag: "wx" });
    } catch (error) {
      if (codeOf(error) !== "EEXIST") return;
    }
    await sleep(50, signal);
  }
}

/** One user's `auth-provider` entry, in the file that it was read from. */
export function oidcInKubeconfig(provider: Section, user: string): OidcStore {
  const file = provider.origin;
  return {
    description: `kubeconfig ${file}`,
    initial: settingsOf(provider),
    async read() {
      const current = providerIn(await readKubeconfigFile(file).catch(() => undefined), user);
      return current && settingsOf(current);
    },
    save: (tokens) => saveTokens(file, user, tokens),
    async exclusively(work, signal) {
      // Not kubectl's own lock: that would stop kubectl for good if we died while holding it.
      const lock = `${await realpath(file).catch(() => file)}.kubeloom-lock`;
      await takeLock(lock, signal);
      return work().finally(() => rm(lock, { force: true }).catch(() => {}));
    },
  };
}

/** The entry with this refresh token in the files that kubectl reads by default, if there is one. */
export async function findOidcInKubeconfigs(refreshToken: string): Promise<OidcStore | undefined> {
  for (const path of kubeconfigPaths(undefined)) {
    const kubeconfig = await readKubeconfigFile(path);
    for (const user of kubeconfig?.sections("users") ?? []) {
      const provider = user.section("user").section("auth-provider");
      if (settingsOf(provider)["refresh-token"] === refreshToken)
        return oidcInKubeconfig(provider, user.text("name") ?? "");
    }
  }
  return undefined;
}
