import { generateKeyPairSync, randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Admin, type CrdManifest, type PolicyRule } from "./admin.ts";
import { kubernetesBinary } from "./binaries.ts";
import { createCertificateAuthority, type CertificateAuthority } from "./certificates.ts";
import { scratchDirectory, Undo } from "./cleanup.ts";
import { startEtcd, type Etcd } from "./etcd.ts";
import { FaultProxy, type FaultProxyOptions } from "./fault-proxy.ts";
import { writeKubeconfig, type Access } from "./kubeconfig.ts";
import { freePort, startProcess, type ManagedProcess } from "./process.ts";

export interface ServerOptions {
  /** A Kubernetes version such as "1.21". The default is 1.34, or whatever `KUBEBUILDER_ASSETS` holds. */
  readonly version?: string;
  /** On by default, as in production. With etcd 3.4, streaming lists work only when it is off. */
  readonly watchCache?: boolean;
  /** Further kube-apiserver flags. */
  readonly flags?: readonly string[];
}

export interface ClusterOptions extends ServerOptions {
  /** An etcd to share. The cluster keeps to a prefix of its own, and leaves the etcd running. */
  readonly etcd?: Etcd;
  /** Stops the cluster. */
  readonly signal?: AbortSignal;
}

export interface TestUser extends Access {
  /** The name that the server knows this user by. */
  readonly name: string;
  readonly kubeconfig: string;
  /** Adds rights, everywhere or in one namespace. They hold when it resolves. Returns the way to revoke them. */
  grant(rules: readonly PolicyRule[], options?: { namespace?: string }): Promise<() => Promise<void>>;
}

/** A real kube-apiserver. No controller manager runs, so nothing collects garbage or finishes deleting a namespace. */
export interface TestCluster extends Access, AsyncDisposable {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** A scratch directory that goes with the cluster. */
  readonly directory: string;
  readonly etcd: Etcd;
  /** The process id of the API server. */
  readonly pid: number | undefined;
  /** Signs the server's certificate, and client certificates that it accepts. */
  readonly authority: CertificateAuthority;
  /** One JSON request as the administrator. PATCH sends a merge patch. A failure's error has `status`. */
  request<T = unknown>(method: string, path: string, body?: unknown): Promise<T>;
  /** Creates a namespace, with a fresh name unless one is given, and returns the name. */
  createNamespace(name?: string): Promise<string>;
  /** Creates a CRD and waits until discovery shows it. */
  installCrd<C extends CrdManifest>(crd: C): Promise<void>;
  /** A user with the given rights and no others. */
  createUser(rules?: readonly PolicyRule[], options?: { namespace?: string }): Promise<TestUser>;
  /** A proxy in front of this server that injects faults. It stops with the cluster. */
  proxy(options?: FaultProxyOptions): Promise<FaultProxy>;
  /** Kills the API server and keeps its data. `restart()` brings it back. */
  halt(): Promise<void>;
  /** Starts the API server anew on the same port and data, with changed options if given. */
  restart(options?: ServerOptions): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a real control plane on free loopback ports. Nothing of it outlives this process. */
export function startCluster(options: ClusterOptions = {}): Promise<TestCluster> {
  const undo = new Undo();
  return undo.onFailure(async () => {
    const cluster = await assemble(options, undo);
    await cluster.restart();
    options.signal?.throwIfAborted();
    options.signal?.addEventListener("abort", () => void cluster.stop(), { once: true });
    return cluster;
  });
}

async function assemble(options: ClusterOptions, undo: Undo): Promise<TestCluster> {
  const etcd = options.etcd ?? (await startEtcd());
  if (!options.etcd) undo.push(() => etcd.stop());
  const scratch = await scratchDirectory();
  undo.push(() => scratch.remove());
  const file = async (name: string, content: string | Buffer): Promise<string> => {
    await writeFile(join(scratch.path, name), content, { mode: 0o600 });
    return join(scratch.path, name);
  };
  const kubeconfigFor = (access: Access): Promise<string> =>
    writeKubeconfig(join(scratch.path, `kubeconfig-${randomUUID()}`), { test: access });

  const authority = await createCertificateAuthority();
  const serving = await authority.issue({ name: "kube-apiserver" });
  const signing = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const port = await freePort();
  const access: Access = { url: `https://127.0.0.1:${port}`, ca: authority.cert, token: randomUUID() };
  const fixedFlags = [
    `--etcd-servers=${etcd.url}`,
    `--etcd-prefix=/${randomUUID()}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    `--secure-port=${port}`,
    `--tls-cert-file=${await file("tls.crt", serving.cert)}`,
    `--tls-private-key-file=${await file("tls.key", serving.key)}`,
    `--client-ca-file=${await file("ca.crt", authority.cert)}`,
    `--token-auth-file=${await file("tokens.csv", `${access.token},admin,1,"system:masters"\n`)}`,
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${await file("sa.pub", signing.publicKey.export({ type: "spki", format: "pem" }))}`,
    `--service-account-signing-key-file=${await file("sa.key", signing.privateKey.export({ type: "sec1", format: "pem" }))}`,
    "--service-cluster-ip-range=10.0.0.0/16",
    "--disable-admission-plugins=ServiceAccount",
  ];

  const admin = new Admin(access);
  let current: ServerOptions = options;
  let server: ManagedProcess | undefined;
  const halt = async (): Promise<void> => {
    admin.disconnect();
    await server?.stop();
  };
  undo.push(halt);
  const stop = (): Promise<void> => undo.run();

  return {
    ...access,
    kubeconfig: await kubeconfigFor(access),
    directory: scratch.path,
    etcd,
    get pid() {
      return server?.pid;
    },
    authority,
    request: (method, path, body) => admin.request(method, path, body),
    async createNamespace(name = `test-${randomUUID().slice(0, 8)}`) {
      await admin.request("POST", "/api/v1/namespaces", { metadata: { name } });
      return name;
    },
    installCrd: (crd) => admin.installCrd(crd),
    async createUser(rules = [], { namespace } = {}) {
      const account = `user-${randomUUID().slice(0, 8)}`;
      const name = `system:serviceaccount:default:${account}`;
      const user = { ...access, token: await admin.createServiceAccount(account) };
      if (rules.length > 0) await admin.grant(name, rules, namespace);
      return {
        ...user,
        name,
        kubeconfig: await kubeconfigFor(user),
        grant: (more, where) => admin.grant(name, more, where?.namespace),
      };
    },
    async proxy(proxyOptions = {}) {
      const proxy = await FaultProxy.start(access, serving, kubeconfigFor, proxyOptions);
      undo.push(() => proxy.stop());
      return proxy;
    },
    halt,
    async restart(changes = {}) {
      current = { ...current, ...changes };
      const binary = await kubernetesBinary("kube-apiserver", current);
      await halt();
      const flags = [...fixedFlags, `--watch-cache=${current.watchCache ?? true}`, ...(current.flags ?? [])];
      // With less garbage collection, the server starts sooner.
      server = startProcess(binary, flags, { env: { GOGC: "200", ...process.env } });
      await server.until(async () => (await admin.answers("/readyz")) && admin.answers("/api/v1/namespaces/default"));
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}
