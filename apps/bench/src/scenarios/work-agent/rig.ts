import { fileURLToPath } from "node:url";
import { connect, type Client, type Unstructured } from "@kubeloom/client";
import { createInformer, type Informer } from "@kubeloom/informer";
import { WORKS, type ManifestWork } from "@kubeloom/manifest-work";
import { freePort, inParallel, startCluster, startEtcd, startProcess, type ManagedProcess } from "@kubeloom/testing";
import { CRDS } from "@kubeloom/work-agent";

export const CLUSTER = "cluster1";
export const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
const COUNTED = /resource="(?:manifestworks|appliedmanifestworks|configmaps|events)"/;

export function startOurAgent(args: readonly string[]): ManagedProcess {
  const main = fileURLToPath(import.meta.resolve("@kubeloom/work-agent/main"));
  return startProcess(process.execPath, [...process.execArgv, main, ...args]);
}

export interface Rig {
  readonly hub: Client;
  readonly spoke: Client;
  readonly works: Informer<ManifestWork>;
  /** Creates works, and resolves when each is Available. */
  deploy(works: readonly ManifestWork[]): Promise<void>;
  /** Requests so far, by both servers' own count. Watches and the creation of works are left out. */
  requests(): Promise<{ reads: number; writes: number }>;
}

/** A work of ConfigMaps called `NAME-0`, `NAME-1` and so on. With `watch`, each reports its one value. */
export function configMapWork(name: string, count: number, watch = false): ManifestWork {
  const manifests = Array.from({ length: count }, (_, at): Unstructured => ({
    ...ConfigMap,
    metadata: { namespace: "default", name: `${name}-${at}` },
    data: { value: "first" },
  }));
  const config = {
    resourceIdentifier: { resource: "configmaps", namespace: "default", name: "*" },
    feedbackScrapeType: "Watch",
    feedbackRules: [{ type: "JSONPaths", jsonPaths: [{ name: "value", path: ".data.value" }] }],
  };
  return {
    metadata: { namespace: CLUSTER, name },
    spec: { workload: { manifests }, ...(watch && { manifestConfigs: [config] }) },
  };
}

/** Runs `use` on a fresh hub and spoke, with our agent or a peer's shell command between them, once that has applied a work. */
export async function withRig<T>(
  peer: string | undefined,
  signal: AbortSignal,
  use: (rig: Rig) => Promise<T>,
): Promise<T> {
  const started: AsyncDisposable[] = [];
  const keep = <D extends AsyncDisposable>(thing: D): D => {
    started.unshift(thing);
    return thing;
  };
  try {
    const etcd = keep(await startEtcd());
    const [hubServer, spokeServer] = await Promise.all([
      startCluster({ etcd }).then(keep),
      startCluster({ etcd }).then(keep),
    ]);
    await Promise.all([
      hubServer.installCrd(CRDS.hub),
      spokeServer.installCrd(CRDS.spoke),
      hubServer.createNamespace(CLUSTER),
    ]);
    const hub = keep(await connect({ kubeconfig: hubServer.kubeconfig }));
    const spoke = keep(await connect({ kubeconfig: spokeServer.kubeconfig }));
    const works = keep(createInformer(hub, WORKS, { managedFields: "drop" }));
    const args = [
      `--spoke-cluster-name=${CLUSTER}`,
      `--kubeconfig=${spokeServer.kubeconfig}`,
      `--workload-source-config=${hubServer.kubeconfig}`,
      `--listen=127.0.0.1:${await freePort()}`,
      "--namespace=default",
      "--disable-leader-election",
    ];
    const agent = keep(
      peer ? startProcess("/bin/sh", ["-c", `exec ${peer} "$@"`, "sh", ...args]) : startOurAgent(args),
    );
    const ended = new AbortController();
    void agent.exited.then(() => ended.abort(new Error(`The agent ended: ${agent.output().slice(-2000)}`)));

    const isAvailable = ({ metadata }: ManifestWork): boolean | undefined =>
      works
        .get(`${CLUSTER}/${metadata?.name}`)
        ?.status?.conditions?.some(({ type, status }) => type === "Available" && status === "True");
    let created = 0;
    const rig: Rig = {
      hub,
      spoke,
      works,
      async deploy(all) {
        await inParallel(all, (work) => hub.resource(WORKS).create(work, { signal }));
        created += all.length;
        for (const work of all)
          await works.until(() => isAvailable(work) === true, { signal: AbortSignal.any([signal, ended.signal]) });
      },
      async requests() {
        const counts = { reads: 0, writes: -created };
        for (const client of [hub, spoke]) {
          const metrics = await client.text("/metrics");
          for (const [, labels = "", count] of metrics.matchAll(/^apiserver_request_total\{(.*)\} (\S+)$/gm)) {
            if (!COUNTED.test(labels) || labels.includes('verb="WATCH"')) continue;
            if (/verb="(?:GET|LIST)"/.test(labels)) counts.reads += Number(count);
            else counts.writes += Number(count);
          }
        }
        return counts;
      },
    };
    await rig.deploy([configMapWork("warm-up", 1)]);
    return await use(rig);
  } finally {
    for (const thing of started) await thing[Symbol.asyncDispose]();
  }
}
