const WORDS =
  "auth billing cart catalog checkout edge feed gateway index ledger mail media notify orders pay profile queue report search ship stock sync tax user".split(
    " ",
  );
/** Each condition, with the seconds after the pod's start at which it became true. */
const CONDITIONS = { PodReadyToStartContainers: 2, Initialized: 0, Ready: 9, ContainersReady: 9, PodScheduled: 0 };
const MOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount";
const TOKEN_SOURCES = [
  { serviceAccountToken: { expirationSeconds: 3607, path: "token" } },
  { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
  { downwardAPI: { items: [{ path: "namespace", fieldRef: { fieldPath: "metadata.namespace" } }] } },
];

export interface SamplePod {
  readonly apiVersion: "v1";
  readonly kind: "Pod";
  readonly metadata: { readonly name: string; readonly namespace: string; readonly [field: string]: unknown };
  readonly spec: { readonly nodeName: string; readonly [field: string]: unknown };
  readonly status: Readonly<Record<string, unknown>>;
}

export interface SamplePodOptions {
  readonly seed?: number | undefined;
  /** "mixed" gives workloads of 1 to 50 replicas. With "unique", no two pods are of one workload. */
  readonly replicas?: "mixed" | "unique" | undefined;
}

/** A repeatable stream of numbers from 0 up to 1 (the mulberry32 generator). */
export function seededRandom(seed: number): () => number {
  let state = seed >>> 0;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Pods shaped like a production cluster's, in the namespaces team-0 to team-99. Stored, each takes about 8 kB. */
export function* samplePods(
  count: number,
  { seed = 1, replicas = "mixed" }: SamplePodOptions = {},
): Generator<SamplePod> {
  const random = seededRandom(seed);
  const int = (below: number): number => Math.floor(random() * below);
  const pick = <T>(choices: ArrayLike<T>): T => choices[int(choices.length)]!;
  const times = <T>(length: number, make: (at: number) => T): T[] => Array.from({ length }, (_, at) => make(at));
  const hex = (length: number): string => times(length, () => pick("0123456789abcdef")).join("");
  const id = (length: number): string => times(length, () => pick("bcdfghjklmnpqrstvwxz2456789")).join("");

  for (let workload = 0, made = 0; made < count; workload++) {
    const app = `${pick(WORDS)}-${pick(WORDS)}-${workload}`;
    const namespace = `team-${int(100)}`;
    const hash = id(10);
    const uid = [8, 4, 4, 4, 12].map(hex).join("-");
    const size = replicas === "unique" ? 1 : pick([1, 1, 2, 2, 3, 3, 3, 5, 10, 50]);
    const containers = times(pick([1, 1, 2]), (sidecar) => ({
      name: sidecar ? "proxy" : app,
      image: `registry.example.com/${sidecar ? "mesh/proxy" : app}:v${int(9)}.${int(40)}.${int(20)}`,
      args: times(int(4), () => `--${pick(WORDS)}=${id(6)}`),
      ports: [{ name: sidecar ? "proxy" : "http", containerPort: 8000 + sidecar * 1000 + int(100) }],
      env: times(3 + int(10), (at) => ({
        name: `${pick(WORDS)}_${at}`.toUpperCase(),
        value: `${pick(WORDS)}.${namespace}.svc:${1000 + int(9000)}`,
      })),
      resources: {
        requests: { cpu: `${50 * (1 + int(10))}m`, memory: `${64 * (1 + int(8))}Mi` },
        limits: { memory: `${512 * (1 + int(4))}Mi` },
      },
      readinessProbe: { httpGet: { path: "/ready", port: 8000 + int(100) }, periodSeconds: 5 + int(10) },
    }));
    const digests = containers.map(() => hex(64));
    const annotations = {
      "checksum/config": hex(64),
      "prometheus.io/scrape": "true",
      "example.com/owner": pick(["équipe paiement", "core", "平台组", "data"]),
    };
    const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${app}-${hash}`, uid };

    for (let replica = 0; replica < size && made < count; replica++, made++) {
      const node = int(1000);
      const mount = { name: `kube-api-access-${id(5)}`, mountPath: MOUNT_PATH, readOnly: true };
      const startedAt = 1.79e12 + int(2.6e9);
      const after = (seconds: number): string =>
        new Date(startedAt + seconds * 1000).toISOString().replace(/\.\d+/, "");
      const hostIP = `10.0.${node >> 8}.${node & 255}`;
      const podIP = `10.${64 + (made >> 16)}.${(made >> 8) & 255}.${made & 255}`;
      yield {
        apiVersion: "v1",
        kind: "Pod",
        metadata: {
          name: `${app}-${hash}-${id(5)}`,
          generateName: `${app}-${hash}-`,
          namespace,
          annotations,
          labels: {
            app,
            "app.kubernetes.io/part-of": namespace,
            "pod-template-hash": hash,
            tier: ["web", "api", "batch"][workload % 3],
          },
          ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
        },
        spec: {
          nodeName: `node-${node}`,
          serviceAccountName: "default",
          containers: containers.map((container) => ({ ...container, volumeMounts: [mount] })),
          volumes: [{ name: mount.name, projected: { sources: TOKEN_SOURCES } }],
        },
        status: {
          phase: "Running",
          hostIP,
          hostIPs: [{ ip: hostIP }],
          podIP,
          podIPs: [{ ip: podIP }],
          startTime: after(0),
          conditions: Object.entries(CONDITIONS).map(([type, seconds]) => ({
            type,
            status: "True",
            lastTransitionTime: after(seconds),
          })),
          containerStatuses: containers.map(({ name, image }, at) => ({
            name,
            image,
            imageID: `${image.split(":")[0]}@sha256:${digests[at]}`,
            containerID: `containerd://${hex(64)}`,
            ready: true,
            started: true,
            restartCount: pick([0, 0, 0, 1]),
            state: { running: { startedAt: after(2) } },
            volumeMounts: [{ ...mount, recursiveReadOnly: "Disabled" }],
          })),
        },
      };
    }
  }
}
