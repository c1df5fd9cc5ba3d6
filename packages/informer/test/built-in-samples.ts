import * as fc from "fast-check";

// Valid objects of built-in kinds, with the values on which protobuf and JSON are most apt to differ.

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const few = (item) => fc.array(item, { maxLength: 3 });
const one = (value) => fc.constant(value);
const key = fc.constantFrom("a", "b.c", "0", "10", "constructor", "toString");
const mapOf = (value) => fc.dictionary(key, value, { maxKeys: 3, noNullPrototype: true });
const text = fc.oneof(
  fc.constantFrom("", "é", "平台", "😀", "\ufeffa", "\ufffd", '"\\', "<&>\u2028", "\0"),
  fc.string({ unit: "grapheme", maxLength: 12 }),
  fc.string({ minLength: 300, maxLength: 400 }),
);
const bytes = fc.uint8Array({ maxLength: 9 }).map((array) => Buffer.from(array).toString("base64"));
const count = fc.constantFrom(0, 1, 127, 128, 2 ** 31 - 1);
const int32 = fc.oneof(count, fc.constantFrom(-1, -(2 ** 31)));
const int64 = fc.oneof(
  int32,
  fc
    .constantFrom("9007199254740993", "9223372036854775807", "-9223372036854775808", "562949953421312", "4294967296")
    .map((digits) => JSON.rawJSON(digits)),
);
const quantity = fc.constantFrom("0", "1", "100m", "1.5Gi", "1e3", "12345678901234567890", "0.1n");
const date = fc.date({ min: new Date("0001-01-02"), max: new Date("9999-12-31"), noInvalidDate: true });
const time = fc.oneof(
  one(null),
  one("1970-01-01T00:00:00Z"),
  date.map((at) => at.toISOString()),
);
const microtime = date.map((at) => at.toISOString().replace("Z", "007Z"));
const port = fc.constantFrom(1, 8080, "http");
const resources = some({ cpu: quantity, memory: quantity });

const container = fc.record(
  {
    name: one("main"),
    image: one("image"),
    args: few(text),
    env: few(fc.record({ name: one("A"), value: text })),
    resources: some({ requests: resources }),
    stdin: fc.boolean(),
    livenessProbe: fc.record({ httpGet: fc.record({ port }), initialDelaySeconds: count }),
    securityContext: some({ runAsUser: count, runAsNonRoot: fc.boolean(), capabilities: some({ add: few(text) }) }),
  },
  { requiredKeys: ["name", "image"] },
);
const podSpec = fc.record(
  {
    containers: fc.tuple(container),
    volumes: fc.constantFrom([], [{ name: "a" }], [{ name: "b", configMap: { name: "c", optional: false } }]),
    securityContext: some({ supplementalGroups: few(count) }),
    tolerations: few(fc.record({ operator: one("Exists"), effect: one("NoExecute"), tolerationSeconds: int64 })),
    automountServiceAccountToken: fc.boolean(),
    nodeSelector: mapOf(fc.constantFrom("", "x")),
  },
  { requiredKeys: ["containers"] },
);
const labels = { app: "a" };
const template = fc.record({ metadata: one({ labels }), spec: podSpec });
const selector = one({ matchLabels: labels });
const claim = {
  metadata: { name: "data" },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
};

const CONTENTS = {
  "v1 configmaps": some({ data: mapOf(text), binaryData: fc.record({ bin: bytes }), immutable: one(false) }),
  "v1 secrets": some({ data: mapOf(bytes) }),
  "v1 pods": fc.record({ spec: podSpec }),
  "v1 services": fc.record({ spec: fc.record({ ports: fc.tuple(fc.record({ port: one(80), targetPort: port })) }) }),
  "v1 limitranges": fc.record({ spec: some({ limits: one([]) }) }),
  "v1 events": fc.record({ involvedObject: one({}), message: text, count: int32, firstTimestamp: time }),
  "v1 nodes": fc.record({
    status: some({
      capacity: resources,
      conditions: few(fc.record({ type: text, status: text, lastHeartbeatTime: time })),
      images: few(some({ names: few(text), sizeBytes: int64 })),
    }),
  }),
  "apps/v1 deployments": fc.record({ spec: fc.record({ replicas: count, selector, template }) }),
  "apps/v1 statefulsets": fc.record({
    spec: fc.record({ selector, template, serviceName: one("a"), volumeClaimTemplates: fc.constantFrom([], [claim]) }),
  }),
  "apps/v1 controllerrevisions": fc.record({
    revision: count,
    data: fc.record({ any: few(fc.oneof(fc.constantFrom("", "平台", {}), int32)) }),
  }),
  "coordination.k8s.io/v1 leases": fc.record({
    spec: some({ holderIdentity: text, renewTime: microtime, leaseTransitions: count }),
  }),
  "rbac.authorization.k8s.io/v1 roles": some({ rules: one([]) }),
  "rbac.authorization.k8s.io/v1 clusterroles": some({ rules: one([]) }),
  "discovery.k8s.io/v1 endpointslices": fc.record({
    addressType: one("IPv4"),
    endpoints: one([]),
    ports: few(one({})).map((ports) => ports.slice(0, 1)),
  }),
  "networking.k8s.io/v1 networkpolicies": fc.record({
    spec: fc.record({ podSelector: one({}), ingress: few(some({ from: one([{ podSelector: {} }]), ports: one([]) })) }),
  }),
  "policy/v1 poddisruptionbudgets": fc.record({ spec: fc.record({ minAvailable: fc.constantFrom(0, 1, "0%") }) }),
  "scheduling.k8s.io/v1 priorityclasses": fc.record({ value: fc.constantFrom(0, -1, -(2 ** 31)), description: text }),
};

const CLUSTER_SCOPED = ["nodes", "clusterroles", "priorityclasses"];

/** For each kind, the path of its collection and so many objects. */
export function builtInSamples(seed, numRuns) {
  const samples = Object.entries(CONTENTS).map(async ([id, content]) => {
    const [apiVersion, resource] = id.split(" ");
    const scope = CLUSTER_SCOPED.includes(resource) ? "" : "/namespaces/default";
    const objects = (await fc.sample(fc.tuple(content, mapOf(text)), { seed, numRuns })).map(
      ([fields, annotations], at) => ({ metadata: { name: `sample-${at}`, annotations }, ...fields }),
    );
    return { path: `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${scope}/${resource}`, objects };
  });
  return Promise.all(samples);
}
