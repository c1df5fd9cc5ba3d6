import type { RateLimit } from "@kubeloom/client";
import { parseArgs } from "node:util";
import { integerFlag } from "@kubeloom/command";
import type { AgentOptions } from "./agent.ts";

/** By name: the kind of value, and the help. Upstream's flags that have no help are accepted and have no effect. */
const FLAGS = {
  "spoke-cluster-name": ["NAME", "this cluster's name, which is its namespace on the hub (required)"],
  "spoke-kubeconfig": ["PATH", "the managed cluster (--kubeconfig, else the usual places)"],
  "workload-source-driver": ["NAME", "kube or mqtt (kube)"],
  "workload-source-config": ["PATH", "the hub's kubeconfig, or the MQTT config (/spoke/hub-kubeconfig/kubeconfig)"],
  "agent-id": ["ID", "marks this agent's AppliedManifestWorks (the hub hash)"],
  "cloudevents-client-id": ["ID", "the agent's name towards the broker"],
  "cloudevents-client-codecs": ["LIST", "only manifestbundle"],
  "feature-gates": ["LIST", "such as RawFeedbackJsonString=true"],
  "status-sync-interval": ["TIME", "how often objects are polled (10s)"],
  "appliedmanifestwork-eviction-grace-period": ["TIME", "how long objects outlive a vanished work (60m)"],
  "max-feedback-watch": ["N", "the most informers for Watch feedback (50)"],
  "max-json-raw-length": ["N", "the longest raw JSON feedback, in bytes (1024)"],
  "workload-agent-workers": ["N", "works handled at once (32)"],
  "kube-api-qps": ["N", "requests a second to the spoke (no limit)"],
  "kube-api-burst": ["N", "requests at once before that limit holds (100)"],
  "hub-kube-api-qps": ["N", "requests a second to the hub (no limit)"],
  "hub-kube-api-burst": ["N", "requests at once before that limit holds (100)"],
  kubeconfig: ["PATH", "the cluster that holds the leader's Lease (the spoke)"],
  namespace: ["NAME", "the Lease's namespace (that of the pod or of the context)"],
  "leader-election-lease-duration": ["TIME", "(15s)"],
  "leader-election-renew-deadline": ["TIME", "(10s)"],
  "leader-election-retry-period": ["TIME", "(2s)"],
  listen: ["[HOST]:PORT", "serve /healthz, /readyz and /metrics over HTTP (off)"],
  v: ["N", "log level: from 4, debug (0)"],
  "cluster-name": ["NAME", "the same as --spoke-cluster-name"],
  "hub-kubeconfig": [],
  "hub-kubeconfig-dir": [],
} as const;

const GATES = ["RawFeedbackJsonString", "ExecutorValidatingCaches", "AllAlpha", "AllBeta"];
const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

const optionLines = [
  ...Object.entries(FLAGS).flatMap(([name, [value, help]]) => (help ? [[`--${name} ${value}`, help]] : [])),
  ["--disable-leader-election", "run without a Lease"],
  ["--terminate-on-files PATH", "end when this file changes; may be repeated"],
].map(([flag = "", help]) => `  ${flag.length > 36 ? `${flag}\n${"".padEnd(40)}` : flag.padEnd(38)}${help}`);

export const HELP = `Usage: work-agent [agent] --spoke-cluster-name NAME [options]
       work-agent crds hub|spoke

Applies the ManifestWorks of an Open Cluster Management hub to a cluster, and reports their status.
"crds" prints the CustomResourceDefinition that the hub or the spoke needs, for kubectl apply -f -.

Options (defaults in brackets):
${optionLines.join("\n")}`;

export type Command =
  | { readonly name: "help" }
  | { readonly name: "crds"; readonly side: "hub" | "spoke" }
  | {
      readonly name: "agent";
      readonly options: AgentOptions;
      readonly debug: boolean;
      readonly terminateOn: readonly string[];
    };

type Values = Readonly<Partial<Record<keyof typeof FLAGS, string>>>;

function duration(values: Values, flag: keyof Values, minMs = 1): number | undefined {
  const text = values[flag];
  if (text === undefined) return undefined;
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?)(ms|s|m|h)/g)];
  const ms = parts.reduce((sum, [, count, unit]) => sum + Number(count) * UNIT_MS[unit!]!, 0);
  if ((text === "0" || (text && parts.map(([part]) => part).join("") === text)) && ms >= minMs) return ms;
  throw new Error(`--${flag} must be a time such as 30s or 1h30m, not "${text}".`);
}

function rateLimit(values: Values, prefix: "kube-api" | "hub-kube-api"): RateLimit | undefined {
  const burst = integerFlag(`${prefix}-burst`, values[`${prefix}-burst`], { min: 1 }) ?? 100;
  const text = values[`${prefix}-qps`] ?? "0";
  if (!/^-?\d+(\.\d+)?$/.test(text)) throw new Error(`--${prefix}-qps must be a number, not "${text}".`);
  return Number(text) > 0 ? { perSecond: Number(text), burst } : undefined;
}

function rawJsonGate(lists: readonly string[]): boolean {
  const gates = new Map<string, boolean>();
  for (const pair of lists.flatMap((list) => list.split(",")).filter(Boolean)) {
    const [, name = "", on] = /^\s*(\w+)=(true|false)\s*$/.exec(pair) ?? [];
    if (!GATES.includes(name))
      throw new Error(`--feature-gates takes NAME=true or NAME=false for ${GATES.join(", ")}, not "${pair}".`);
    gates.set(name, on === "true");
  }
  return gates.get("RawFeedbackJsonString") ?? gates.get("AllAlpha") ?? false;
}

function address(text: string | undefined): Pick<AgentOptions, "host" | "port"> {
  if (text === undefined) return {};
  const [, bracketed, host, port] = /^(?:\[(.+)]|([^:]*)):(\d+)$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new Error(`--listen takes HOST:PORT or :PORT, not "${text}".`);
  return { host: bracketed ?? (host || undefined), port: Number(port) };
}

/** Go's ways to write a flag that `parseArgs` does not know. */
function plain(arg: string): string[] {
  if (arg === "--disable-leader-election=false") return [];
  return [arg.replace(/^(--disable-leader-election)=true$/, "$1").replace(/^-v(?==|$)/, "--v")];
}

export function parseCommand(args: readonly string[]): Command {
  const { values: given, positionals } = parseArgs({
    args: args.flatMap(plain),
    allowPositionals: true,
    options: {
      ...(Object.fromEntries(Object.keys(FLAGS).map((name) => [name, { type: "string" }])) as object),
      "feature-gates": { type: "string", multiple: true, default: [] },
      "terminate-on-files": { type: "string", multiple: true, default: [] },
      "disable-leader-election": { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (given.help) return { name: "help" };
  const words = positionals.join(" ");
  if (words === "crds hub" || words === "crds spoke") return { name: "crds", side: positionals[1] as "hub" | "spoke" };
  if (words !== "" && words !== "agent")
    throw new Error(`The commands are "agent", "crds hub" and "crds spoke", not "${words}".`);

  const values = given as object as Values;
  const integer = (flag: keyof Values, min: number): number | undefined => integerFlag(flag, values[flag], { min });
  const clusterName = values["spoke-cluster-name"] ?? values["cluster-name"];
  if (!clusterName) throw new Error("--spoke-cluster-name is required. See --help.");
  if (!/^[a-z\d](?:[-a-z\d]{0,61}[a-z\d])?$/.test(clusterName))
    throw new Error(`--spoke-cluster-name must be a namespace's name, not "${clusterName}".`);
  const driver = values["workload-source-driver"] ?? "kube";
  if (driver !== "kube" && driver !== "mqtt")
    throw new Error(`--workload-source-driver must be kube or mqtt, not "${driver}".`);
  const codecs = values["cloudevents-client-codecs"] ?? "manifestbundle";
  if (codecs !== "manifestbundle")
    throw new Error(`--cloudevents-client-codecs must be manifestbundle, not "${codecs}".`);
  const leaderElection = {
    kubeconfig: values.kubeconfig,
    namespace: values.namespace,
    leaseDurationMs: duration(values, "leader-election-lease-duration"),
    renewDeadlineMs: duration(values, "leader-election-renew-deadline"),
    retryPeriodMs: duration(values, "leader-election-retry-period"),
  };
  const options: AgentOptions = {
    clusterName,
    spokeKubeconfig: values["spoke-kubeconfig"] || values.kubeconfig,
    driver,
    config: values["workload-source-config"] || "/spoke/hub-kubeconfig/kubeconfig",
    agentId: values["agent-id"] || undefined,
    clientId: values["cloudevents-client-id"] || undefined,
    concurrency: integer("workload-agent-workers", 1),
    statusIntervalMs: duration(values, "status-sync-interval"),
    evictionGraceMs: duration(values, "appliedmanifestwork-eviction-grace-period", 0),
    maxWatches: integer("max-feedback-watch", 0),
    rawJsonFeedback: rawJsonGate(given["feature-gates"]),
    maxRawJsonBytes: integer("max-json-raw-length", 0),
    spokeRateLimit: rateLimit(values, "kube-api"),
    hubRateLimit: rateLimit(values, "hub-kube-api"),
    leaderElection: given["disable-leader-election"] ? undefined : leaderElection,
    ...address(values.listen),
  };
  return { name: "agent", options, debug: (integer("v", 0) ?? 0) >= 4, terminateOn: given["terminate-on-files"] };
}
