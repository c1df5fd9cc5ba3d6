import { randomUUID } from "node:crypto";
import { chmod, chown, open, readFile, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { sleep } from "../abort.ts";
import type { OidcSettings, OidcStore, OidcTokens } from "../auth/oidc.ts";
import { decodeText } from "../text.ts";
import { parseYaml } from "../yaml.ts";
import { readKubeconfigFile, Section } from "./kubeconfig-file.ts";

/** Longer than a refresh may take. A lock of this age was left by a process that died. */
const ABANDONED_LOCK_MS = 60_000;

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
  } catch {
    await rm(temporary, { force: true });
    // A file that is mounted by itself, or whose folder is not ours, can only be written in place.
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

/** False if another holds the lock. Where none can be made, as beside a read-only file, there is nothing to guard. */
async function tryLock(lock: string): Promise<boolean> {
  try {
    await (await open(lock, "wx")).close();
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") return true;
    const held = await stat(lock).catch(() => undefined);
    if (!held || Date.now() - held.mtimeMs < ABANDONED_LOCK_MS) return false;
    return rm(lock).then(
      () => false,
      () => true,
    );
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
    async exclusively(work) {
      // Not kubectl's own lock: that would stop kubectl for good if we died while holding it.
      const lock = `${await realpath(file).catch(() => file)}.kubeloom-lock`;
      while (!(await tryLock(lock))) await sleep(50);
      return work().finally(() => rm(lock, { force: true }).catch(() => {}));
    },
  };
}
