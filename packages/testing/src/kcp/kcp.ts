import { randomBytes, randomUUID } from "node:crypto";
import { join } from "node:path";
import type { CrdManifest } from "../admin.ts";
import { createCertificateAuthority } from "../certificates.ts";
import { Undo } from "../cleanup.ts";
import { startCluster, type TestCluster } from "../cluster.ts";
import { FaultProxy } from "../fault-proxy.ts";
import { writeKubeconfig, type Access } from "../kubeconfig.ts";
import { listenOnLoopback } from "../process.ts";
import { Front, type ServedExport } from "./front.ts";
import { KCP_API, KCP_CRDS } from "./kinds.ts";
import { encoded, SEPARATOR } from "./translate.ts";

const ROOT = "root";

export interface KcpOptions {
  /** Each shard has an API server and an etcd of its own. The default is 1. */
  readonly shards?: number;
  /** The name of the APIExport and of its endpoint slice, which are in the cluster `root`. The default is "example". */
  readonly exportName?: string;
  /** The kinds that the export offers. */
  readonly crds?: readonly CrdManifest[];
  /** Built-in resources that its virtual workspace serves too, as `configmaps` or `deployments.apps`. */
  readonly claims?: readonly string[];
}

/** `url` is the shard's base, which `/clusters/<name>` is added to. */
export interface KcpShard extends Access {
  /** The base of the export's virtual workspace on this shard. */
  readonly virtualUrl: string;
  /** Every request to the shard passes it: use it to count requests, cut watches and inject faults. */
  readonly proxy: FaultProxy;
  /** The real server behind the shard. */
  readonly backing: TestCluster;
  /** Drops all watch events. Returns the way to end the open watches with a 410, so that clients list again. */
  withholdEvents(): () => void;
  /** Answers discovery with 503. Returns the way to stop that. */
  failDiscovery(): () => void;
}

/** A stand-in for kcp. `url` and `kubeconfig` lead to the cluster `root`, on the first shard. */
export interface TestKcp extends Access, AsyncDisposable {
  readonly kubeconfig: string;
  readonly shards: readonly KcpShard[];
  readonly exportName: string;
  readonly identityHash: string;
  /** Creates a logical cluster with a `default` namespace, with a fresh name unless one is given. Returns the name. */
  createCluster(options?: { name?: string; shard?: number }): Promise<string>;
  /** The URL of a logical cluster on its shard. */
  clusterUrl(cluster: string): string;
  /** Creates an APIBinding to the export unless it exists, and sets its Ready condition. */
  bind(cluster: string, options?: { name?: string; ready?: boolean }): Promise<void>;
  unbind(cluster: string, options?: { name?: string }): Promise<void>;
  /** Makes the endpoint slice list these URLs and no others. At the start it lists every shard's. */
  publish(urls: readonly string[]): Promise<void>;
  stop(): Promise<void>;
}

/** Creates one of kcp's cluster-scoped objects unless it exists, and writes its status. */
async function put(backing: TestCluster, kind: string, name: string, spec: object, status: object): Promise<void> {
  const path = `${KCP_API}/${kind.toLowerCase()}s`;
  await backing
    .request("POST", path, { apiVersion: "apis.kcp.io/v1alpha1", kind, metadata: { name }, spec })
    .catch((error: { status?: number }) => {
      if (error.status !== 409) throw error;
    });
  await backing.request("PATCH", `${path}/${name}/status`, { status });
}

/** Starts shards that speak kcp's URLs, each a front over a real kube-apiserver. Nothing outlives this process. */
export function startKcp(options: KcpOptions = {}): Promise<TestKcp> {
  const undo = new Undo();
  return undo.onFailure(() => assemble(options, undo));
}

async function assemble(options: KcpOptions, undo: Undo): Promise<TestKcp> {
  const { shards: count = 1, exportName = "example", crds = [], claims = [] } = options;
  if (!Number.isInteger(count) || count < 1) throw new RangeError("`shards` must be a whole number from 1.");
  const bound = new Set(crds.map(({ metadata }) => metadata.name));
  const served: ServedExport = {
    prefix: `/services/apiexport/${ROOT}/${exportName}`,
    identityHash: randomBytes(32).toString("hex"),
    bound,
    served: new Set([...bound, ...claims, "apibindings.apis.kcp.io"]),
  };
  const authority = await createCertificateAuthority();
  const certificate = await authority.issue({ name: "kcp" });
  const credentials = { ca: authority.cert, token: randomUUID() };
  const kubeconfigFor = (backing: TestCluster, access: Access): Promise<string> =>
    writeKubeconfig(join(backing.directory, `kubeconfig-${randomUUID()}`), { kcp: access });

  const startShard = async (): Promise<{ shard: KcpShard; front: Front }> => {
    // On etcd 3.4 the watch cache lags behind writes to other resources.
    const backing = await startCluster({ watchCache: false });
    undo.push(() => backing.stop());
    await Promise.all([...KCP_CRDS, ...crds].map((crd) => backing.installCrd(crd)));
    const front = new Front(backing, served, certificate, credentials.token);
    const inner = { ...credentials, url: `https://127.0.0.1:${await listenOnLoopback(front.server)}` };
    undo.push(() => front.stop());
    const proxy = await FaultProxy.start(inner, certificate, (access) => kubeconfigFor(backing, access), {});
    undo.push(() => proxy.stop());
    const shard: KcpShard = {
      ...credentials,
      url: proxy.url,
      virtualUrl: proxy.url + served.prefix,
      proxy,
      backing,
      withholdEvents: () => front.withholdEvents(),
      failDiscovery() {
        front.failDiscovery = true;
        return () => {
          front.failDiscovery = false;
        };
      },
    };
    return { shard, front };
  };
  const starting = Array.from({ length: count }, startShard);
  // A failure must not undo the others while they are still starting.
  await Promise.allSettled(starting);
  const started = await Promise.all(starting);
  const shards = started.map(({ shard }) => shard);

  const homeOf = (cluster: string): KcpShard => {
    const home = started.find(({ front }) => front.clusters.has(cluster));
    if (!home) throw new Error(`There is no logical cluster "${cluster}". Call createCluster() first.`);
    return home.shard;
  };
  const stop = (): Promise<void> => undo.run();
  const root = { ...credentials, url: `${shards[0]!.url}/clusters/${ROOT}` };
  const reference = { export: { path: ROOT, name: exportName } };
  const kcp: TestKcp = {
    ...root,
    kubeconfig: await kubeconfigFor(shards[0]!.backing, root),
    shards,
    exportName,
    identityHash: served.identityHash,
    async createCluster({ name = randomBytes(8).toString("hex"), shard = 0 } = {}) {
      const home = started[shard];
      if (!home) throw new RangeError(`There is no shard ${shard}.`);
      if (!/^[a-z0-9]+(-[a-z0-9]+)*$/.test(name))
        throw new TypeError(`"${name}" cannot name a logical cluster: use a DNS label without "${SEPARATOR}".`);
      if (started.some(({ front }) => front.clusters.has(name)))
        throw new Error(`There is a logical cluster "${name}" already.`);
      home.front.clusters.add(name);
      await home.shard.backing.createNamespace(encoded(name, "default"));
      return name;
    },
    clusterUrl: (cluster) => `${homeOf(cluster).url}/clusters/${cluster}`,
    async bind(cluster, { name = exportName, ready = true } = {}) {
      const conditions = [{ type: "Ready", status: ready ? "True" : "False" }];
      await put(homeOf(cluster).backing, "APIBinding", encoded(cluster, name), { reference }, { conditions });
    },
    async unbind(cluster, { name = exportName } = {}) {
      await homeOf(cluster).backing.request("DELETE", `${KCP_API}/apibindings/${encoded(cluster, name)}`);
    },
    publish: (urls) =>
      put(shards[0]!.backing, "APIExportEndpointSlice", encoded(ROOT, exportName), reference, {
        endpoints: urls.map((url) => ({ url })),
      }),
    stop,
    [Symbol.asyncDispose]: stop,
  };
  await kcp.createCluster({ name: ROOT });
  await kcp.publish(shards.map(({ virtualUrl }) => virtualUrl));
  return kcp;
}
