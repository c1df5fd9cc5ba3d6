import { readFile } from "node:fs/promises";
import { abortable } from "../abort.ts";
import type { ClientConfig, ProvidedCredentials } from "../config/config.ts";
import { KubeError } from "../errors.ts";
import { SharedWork } from "../shared-work.ts";
import { decodeText } from "../text.ts";
import { runExecPlugin, type ExpiringCredentials } from "./exec-plugin.ts";

const REREAD_FILES_MS = 60_000;
/** However many requests are refused, a plugin runs again no sooner than this after a run that a refusal caused. */
const MIN_RERUN_MS = 1000;

export interface Credentials {
  readonly authorization: string | undefined;
  readonly ca: string | undefined;
  readonly cert: string | undefined;
  readonly key: string | undefined;
}

interface Loaded extends ExpiringCredentials {
  readonly ca: string | undefined;
}

async function read(file: string | undefined, what: string): Promise<string | undefined> {
  if (!file) return undefined;
  try {
    return await decodeText(await readFile(file));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    throw new KubeError("CREDENTIALS_FAILED", `Cannot read the ${what} ${file} (${code}).`, { cause });
  }
}

/** The token file wins, but as with kubectl, a token beside it stands in while the file cannot be read. */
async function readToken({ token, tokenFile }: ClientConfig): Promise<string | undefined> {
  try {
    return (await read(tokenFile, "token file"))?.trim() || token;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

/** Keeps one server's credentials fresh. Concurrent requests share one load, which ends when the last of them does. */
export class Authenticator {
  #config: ClientConfig;
  readonly #closed: AbortSignal;
  #loaded: Loaded | undefined;
  #loading: SharedWork<Loaded> | undefined;
  #plugin: ExpiringCredentials | undefined;
  #refusedAt = -Infinity;

  constructor(config: ClientConfig, closed: AbortSignal) {
    this.#config = config;
    this.#closed = closed;
  }

  configure(config: ClientConfig): void {
    this.#config = config;
    this.#loaded = undefined;
    this.#loading = undefined;
    this.#plugin = undefined;
  }

  async current(signal: AbortSignal | undefined): Promise<Credentials> {
    const { username, password = "", credentials } = this.#config;
    const loaded = this.#loaded && Date.now() < this.#loaded.expiresAt ? this.#loaded : await this.#reload(signal);
    const provided: ProvidedCredentials = credentials
      ? await abortable(Promise.resolve(credentials({ signal: this.#closed })), signal)
      : {};
    const token = (provided.token ?? loaded.token)?.trim();
    if (token && /[^\x20-\x7e]/.test(token)) {
      throw new KubeError("CREDENTIALS_FAILED", "The token holds a line break or another character that HTTP forbids.");
    }
    const basic = username ? `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}` : undefined;
    const { cert, key } = provided.cert ? provided : loaded;
    return { authorization: token ? `Bearer ${token}` : basic, ca: loaded.ca, cert, key };
  }

  /** Reads the files again at the next request. */
  rereadFiles(): void {
    this.#loaded = undefined;
  }

  /** The server refused `used`. Loads anew, and tells whether that gave something else to try. */
  async refused(used: Credentials, signal: AbortSignal | undefined): Promise<boolean> {
    const differs = async (): Promise<boolean> => {
      const now = await this.current(signal);
      return now.authorization !== used.authorization || now.cert !== used.cert;
    };
    if (await differs()) return true;
    this.rereadFiles();
    if (performance.now() - this.#refusedAt > MIN_RERUN_MS) {
      this.#refusedAt = performance.now();
      this.#plugin = undefined;
    }
    return differs();
  }

  #reload(signal: AbortSignal | undefined): Promise<Loaded> {
    signal?.throwIfAborted();
    const config = this.#config;
    if (!this.#loading || this.#loading.over) {
      this.#loading = new SharedWork(async (unwanted) => {
        const loaded = await this.#load(config, unwanted);
        if (config === this.#config) this.#loaded = loaded;
        return loaded;
      });
    }
    return this.#loading.wait(signal);
  }

  async #load(config: ClientConfig, unwanted: AbortSignal): Promise<Loaded> {
    const ca = config.ca ?? (await read(config.caFile, "certificate authority"));
    const cert = config.cert ?? (await read(config.certFile, "client certificate"));
    const key = config.key ?? (await read(config.keyFile, "client key"));
    if (Boolean(cert) !== Boolean(key)) {
      throw new KubeError("CREDENTIALS_FAILED", "A client certificate and its key must be given together.");
    }
    const token = await readToken(config);
    const expiresAt = Date.now() + REREAD_FILES_MS;
    // As with kubectl, a plugin is the last resort.
    if (!config.exec || token || cert || config.username) return { ca, cert, key, token, expiresAt };
    let plugin = this.#plugin;
    if (!plugin || Date.now() >= plugin.expiresAt)
      plugin = await runExecPlugin(config.exec, config, ca, [this.#closed, unwanted]);
    if (config === this.#config) this.#plugin = plugin;
    return { ...plugin, ca, expiresAt: Math.min(expiresAt, plugin.expiresAt) };
  }
}
