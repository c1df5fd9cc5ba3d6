import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { scratchDirectory, Undo } from "./cleanup.ts";
import { condaEnvironment, run } from "./install.ts";
import { freePort, startProcess, type ManagedProcess } from "./process.ts";

const NOBODY = 65_534;

/** A real, single-node OpenSearch with no TLS, which accepts any credentials. */
export interface OpenSearch extends AsyncDisposable {
  readonly url: string;
  /** One JSON request. */
  request<T = unknown>(method: string, path: string, body?: unknown): Promise<T>;
  stop(): Promise<void>;
}

/** Starts OpenSearch from conda-forge on free loopback ports. The first call installs 740 MB. */
export async function startOpenSearch(): Promise<OpenSearch> {
  const installed = await condaEnvironment(["opensearch=3.5.0"]);
  // The package lacks it, and the server will not start without it.
  await mkdir(join(installed, "libexec/opensearch/plugins"), { recursive: true });
  const scratch = await scratchDirectory();
  let server: ManagedProcess | undefined;
  const undo = new Undo();
  undo.push(() => scratch.remove());
  undo.push(async () => server?.stop());
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;

  async function request<T>(method: string, path: string, body?: unknown): Promise<T> {
    const sent =
      body === undefined ? {} : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
    const response = await fetch(url + path, { method, ...sent });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
    return (await response.json()) as T;
  }

  await undo.onFailure(async () => {
    // OpenSearch refuses to run as root, and no other user can read root's cache.
    const isRoot = process.getuid?.() === 0;
    const prefix = isRoot ? join(scratch.path, "env") : installed;
    if (isRoot) await run("cp", ["-a", `${installed}/.`, prefix]);
    const home = join(prefix, "libexec/opensearch");
    const config = join(scratch.path, "config");
    await cp(join(home, "config"), config, { recursive: true });
    // The lines left out set a larger heap, or write into the installation.
    const kept = (await readFile(join(config, "jvm.options"), "utf8"))
      .split("\n")
      .filter((line) => !/-Xm[sx]|gc\.log|HeapDump|ErrorFile/.test(line));
    const quick = ["-Xms256m", "-Xmx256m", "-XX:TieredStopAtLevel=1"];
    await writeFile(join(config, "jvm.options"), [...kept, ...quick].join("\n"));
    const settings = {
      "discovery.type": "single-node",
      "network.host": "127.0.0.1",
      "http.port": port,
      "transport.port": await freePort(),
      "path.data": join(scratch.path, "data"),
      "path.logs": join(scratch.path, "logs"),
      "cluster.routing.allocation.disk.threshold_enabled": false,
    };
    await writeFile(join(config, "opensearch.yml"), JSON.stringify(settings));
    if (isRoot) await run("chown", ["-Rh", `${NOBODY}:${NOBODY}`, scratch.path]);
    server = startProcess(join(home, "bin/opensearch"), [], {
      cwd: scratch.path,
      env: {
        PATH: process.env.PATH,
        OPENSEARCH_JAVA_HOME: join(prefix, "lib/jvm"),
        OPENSEARCH_PATH_CONF: config,
        OPENSEARCH_TMPDIR: scratch.path,
      },
      ...(isRoot && { uid: NOBODY, gid: NOBODY }),
    });
    await server.until(() => request("GET", "/_cluster/health?wait_for_status=yellow").then(Boolean, () => false));
  });
  const stop = (): Promise<void> => undo.run();
  return { url, request, stop, [Symbol.asyncDispose]: stop };
}
