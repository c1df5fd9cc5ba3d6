import { once } from "node:events";
import { finished } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import type { ClientConfig, ExecConfig, ProvidedCredentials } from "../config/config.ts";
import { KubeError } from "../errors.ts";
import { parseYaml } from "../yaml.ts";

/** Long enough for a person to log in through a browser. */
const TIMEOUT_MS = 300_000;
const LAST_OUTPUT_MS = 500;

interface ExecCredential {
  status?: { token?: string; clientCertificateData?: string; clientKeyData?: string; expirationTimestamp?: string };
}

export interface ExpiringCredentials extends ProvidedCredentials {
  /** By `Date.now()`. */
  readonly expiresAt: number;
}

function execInfo(exec: ExecConfig, config: ClientConfig, ca: string | undefined, interactive: boolean): string {
  const cluster = {
    server: config.server,
    "tls-server-name": config.tlsServerName,
    "insecure-skip-tls-verify": config.insecureSkipTlsVerify || undefined,
    "certificate-authority-data": ca && Buffer.from(ca).toString("base64"),
    "proxy-url": config.proxyUrl,
    config: exec.clusterConfig,
  };
  const spec = { interactive, cluster: exec.provideClusterInfo ? cluster : undefined };
  return JSON.stringify({
    kind: "ExecCredential",
    apiVersion: exec.apiVersion ?? "client.authentication.k8s.io/v1beta1",
    spec,
  });
}

/** Runs a credential plugin. Its stderr is ours, as with kubectl, for login prompts. No error holds its output. */
export async function runExecPlugin(
  exec: ExecConfig,
  config: ClientConfig,
  ca: string | undefined,
  signals: readonly AbortSignal[],
): Promise<ExpiringCredentials> {
  const failure = (why: string): KubeError =>
    new KubeError("CREDENTIALS_FAILED", `The credential plugin "${exec.command}" ${why}`);
  const interactive = exec.interactiveMode !== "Never" && Boolean(process.stdin.isTTY);
  if (exec.interactiveMode === "Always" && !interactive) throw failure("needs a terminal.");
  const { spawn } = await import("node:child_process");
  const child = spawn(exec.command, exec.args ?? [], {
    env: {
      ...process.env,
      ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: execInfo(exec, config, ca, interactive),
    },
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    signal: AbortSignal.any([...signals, AbortSignal.timeout(TIMEOUT_MS)]),
    killSignal: "SIGKILL",
  });
  const output: Buffer[] = [];
  let exitCode;
  child.stdout.on("data", (chunk: Buffer) => output.push(chunk));
  try {
    [exitCode] = (await once(child, "exit")) as [number | null];
    // A browser that the plugin started may hold the pipe open for good.
    await finished(child.stdout, { signal: AbortSignal.timeout(LAST_OUTPUT_MS) }).catch(() => setImmediate());
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ABORT_ERR") throw failure("did not finish.");
    throw failure(
      code === "ENOENT"
        ? `is not installed. ${exec.installHint ?? ""}`.replace(/\s+/g, " ").trim()
        : `cannot be run (${code}).`,
    );
  } finally {
    child.stdout.destroy();
  }
  if (exitCode !== 0) throw failure(`failed with exit code ${exitCode}.`);
  const printed = await parseYaml(Buffer.concat(output), "The output", { repeatedKeys: true })
    .then(([first]) => first?.value() as ExecCredential | undefined)
    .catch(() => Promise.reject(failure("printed something that is not an ExecCredential.")));
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = printed?.status ?? {};
  if (!token && !(cert && key)) throw failure("returned neither a token nor a certificate and key.");
  return { token, cert, key, expiresAt: Date.parse(expirationTimestamp ?? "") || Infinity };
}
