import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { CertificateAuthority } from "./certificates.ts";
import { scratchDirectory, Undo } from "./cleanup.ts";
import { condaEnvironment, run } from "./install.ts";
import { freePort, startProcess, type ManagedProcess } from "./process.ts";

export interface MosquittoOptions {
  /** Passwords by user name. With these, nobody else may connect. */
  readonly users?: Readonly<Record<string, string>>;
  /** Serves TLS, with a certificate from this authority. */
  readonly ca?: CertificateAuthority;
  /** Admits only clients with a certificate from `ca`. */
  readonly clientCertificates?: boolean;
  /** Further lines of mosquitto.conf. */
  readonly settings?: readonly string[];
}

export interface Mosquitto extends AsyncDisposable {
  /** `host:port`. */
  readonly address: string;
  /** The end of its log, since it last started. */
  output(): string;
  /** Kills it. It loses every message and subscription. */
  kill(): Promise<void>;
  /** Starts it on the same port, after killing it if it runs. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a real Mosquitto, from conda-forge, on a free loopback port. Its limits are its defaults. */
export async function startMosquitto({
  users,
  ca,
  clientCertificates = false,
  settings = [],
}: MosquittoOptions = {}): Promise<Mosquitto> {
  const prefix = await condaEnvironment(["mosquitto=2.0"]);
  const port = await freePort();
  const scratch = await scratchDirectory();
  let server: ManagedProcess | undefined;
  const kill = async (): Promise<void> => {
    await server?.stop();
  };
  const undo = new Undo();
  undo.push(() => scratch.remove());
  undo.push(kill);

  async function write(name: string, content: string): Promise<string> {
    await writeFile(join(scratch.path, name), content, { mode: 0o600 });
    return join(scratch.path, name);
  }

  async function configure(): Promise<string> {
    // Started by root, it would otherwise become a user who cannot read these files.
    const lines = [
      `user ${userInfo().username}`,
      `listener ${port} 127.0.0.1`,
      `allow_anonymous ${!users}`,
      ...settings,
    ];
    if (users) {
      const file = await write(
        "passwords",
        Object.entries(users)
          .map((entry) => `${entry.join(":")}\n`)
          .join(""),
      );
      await run(join(prefix, "bin", "mosquitto_passwd"), ["-U", file]);
      lines.push(`password_file ${file}`);
    }
    if (ca) {
      const { cert, key } = await ca.issue({ name: "mosquitto" });
      lines.push(`cafile ${await write("ca.pem", ca.cert)}`, `require_certificate ${clientCertificates}`);
      lines.push(`certfile ${await write("cert.pem", cert)}`, `keyfile ${await write("key.pem", key)}`);
    }
    return write("mosquitto.conf", `${lines.join("\n")}\n`);
  }

  async function accepts(): Promise<boolean> {
    const socket = connect(port, "127.0.0.1");
    return once(socket, "connect")
      .then(
        () => true,
        () => false,
      )
      .finally(() => socket.destroy());
  }

  const config = await undo.onFailure(configure);
  async function restart(): Promise<void> {
    await kill();
    server = startProcess(join(prefix, "sbin", "mosquitto"), ["-c", config]);
    await server.until(accepts);
  }
  await undo.onFailure(restart);
  const stop = (): Promise<void> => undo.run();
  return {
    address: `127.0.0.1:${port}`,
    output: () => server?.output() ?? "",
    kill,
    restart,
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
