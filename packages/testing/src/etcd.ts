import { cp, rm } from "node:fs/promises";
import { join } from "node:path";
import { scratchDirectory, Undo } from "./cleanup.ts";
import { etcdBinary, etcdVersion } from "./etcd-binary.ts";
import { freePort, startProcess, type ManagedProcess } from "./process.ts";

/** The gRPC code with which etcd refuses to compact a revision for the second time. */
const OUT_OF_RANGE = 11;

export interface Etcd extends AsyncDisposable {
  readonly url: string;
  /** Such as "3.5.16". */
  readonly version: string;
  readonly pid: number | undefined;
  /** Forgets all history before now, for every cluster on this etcd. */
  compact(): Promise<void>;
  /** Copies the data. `restore()` puts it back, revision counter included. Both restart etcd. */
  backup(): Promise<{ restore(): Promise<void> }>;
  stop(): Promise<void>;
}

/** Starts a real etcd on free loopback ports. */
export async function startEtcd(): Promise<Etcd> {
  const binary = await etcdBinary();
  const url = `http://127.0.0.1:${await freePort()}`;
  const peerUrl = `http://127.0.0.1:${await freePort()}`;
  const scratch = await scratchDirectory();
  const data = join(scratch.path, "data");
  let server: ManagedProcess | undefined;
  let backups = 0;
  const undo = new Undo();
  undo.push(() => scratch.remove());
  undo.push(async () => server?.stop());

  async function call(method: string, body: object): Promise<{ header: { revision: string } }> {
    const response = await fetch(`${url}/v3/kv/${method}`, { method: "POST", body: JSON.stringify(body) });
    const text = await response.text();
    const answer = JSON.parse(text) as { header: { revision: string }; code?: number };
    if (!response.ok && answer.code !== OUT_OF_RANGE) throw new Error(`etcd refused ${method}: ${text}`);
    return answer;
  }
  // Every answer has the current revision in its header, so any key will do.
  const revision = async (): Promise<string> => (await call("range", { key: "AA==" })).header.revision;

  async function launch(): Promise<void> {
    server = startProcess(binary, [
      `--data-dir=${data}`,
      "--unsafe-no-fsync",
      "--heartbeat-interval=10",
      "--election-timeout=100",
      "--quota-backend-bytes=8000000000",
      `--listen-client-urls=${url}`,
      `--advertise-client-urls=${url}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
    ]);
    await server.until(() => revision().then(Boolean, () => false));
  }

  async function replace(from: string, to: string): Promise<void> {
    await server?.stop("SIGTERM");
    await rm(to, { recursive: true, force: true });
    await cp(from, to, { recursive: true });
    await launch();
  }

  await undo.onFailure(launch);
  const stop = (): Promise<void> => undo.run();
  return {
    url,
    version: await etcdVersion(binary),
    get pid() {
      return server?.pid;
    },
    async compact() {
      await call("compaction", { revision: await revision(), physical: true });
    },
    async backup() {
      const copy = join(scratch.path, `backup-${backups++}`);
      await replace(data, copy);
      return { restore: () => replace(copy, data) };
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
