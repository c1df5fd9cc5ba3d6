import type { RateLimit } from "@kubeloom/client";
import { parseDuration } from "@kubeloom/client/internal";
import { integerFlag } from "@kubeloom/command";
import {
  asList,
  asOneOf,
  asText,
  createProgram,
  runProgram,
  valueFlag,
  type FlagParser,
} from "@kubeloom/command/program";
import { Option, type Command } from "commander";
import type { AgentOptions } from "./agent.ts";

const GATES = ["RawFeedbackJsonString", "ExecutorValidatingCaches", "AllAlpha", "AllBeta"];
const DEFAULT_SOURCE_CONFIG = "/spoke/hub-kubeconfig/kubeconfig";
const DEFAULT_BURST = 100;
const DEBUG_VERBOSITY = 4;

/** What the command line asks for. */
export type Invocation =
  /** The help has been printed. */
  | { readonly name: "help" }
  | { readonly name: "crds"; readonly side: "hub" | "spoke" }
  | {
      readonly name: "agent";
      readonly options: AgentOptions;
      readonly debug: boolean;
      readonly terminateOn: readonly string[];
    };

/** The flags that were given, under commander's names for them. Times are in milliseconds. */
interface Flags {
  readonly spokeClusterName?: string;
  readonly clusterName?: string;
  readonly spokeKubeconfig?: string;
  readonly workloadSourceDriver?: "kube" | "mqtt";
  readonly workloadSourceConfig?: string;
  readonly agentId?: string;
  readonly cloudeventsClientId?: string;
  readonly featureGates?: ReadonlyMap<string, boolean>;
  readonly statusSyncInterval?: number;
  readonly appliedmanifestworkEvictionGracePeriod?: number;
  readonly maxFeedbackWatch?: number;
  readonly maxJsonRawLength?: number;
  readonly workloadAgentWorkers?: number;
  readonly kubeApiQps?: number;
  readonly kubeApiBurst?: number;
  readonly hubKubeApiQps?: number;
  readonly hubKubeApiBurst?: number;
  readonly disableLeaderElection?: boolean;
  readonly kubeconfig?: string;
  readonly namespace?: string;
  readonly leaderElectionLeaseDuration?: number;
  readonly leaderElectionRenewDeadline?: number;
  readonly leaderElectionRetryPeriod?: number;
  readonly listen?: Pick<AgentOptions, "host" | "port">;
  readonly terminateOnFiles?: readonly string[];
  readonly v?: number;
}

function asInteger(min: number): FlagParser<number | undefined> {
  return (text, flag) => integerFlag(flag, text, { min });
}

const asNumber: FlagParser<number> = (text, flag) => {
  if (!/^-?\d+(\.\d+)?$/.test(text)) throw new Error(`--${flag} must be a number, not "${text}".`);
  return Number(text);
};

function asDuration(minMs: number): FlagParser<number> {
  return (text, flag) => {
    const ms = parseDuration(text);
    if (ms === undefined || ms < minMs)
      throw new Error(`--${flag} must be a time such as 30s or 1h30m, not "${text}".`);
    return ms;
  };
}

const asGates: FlagParser<Map<string, boolean>> = (text, flag, earlier) => {
  const gates = new Map(earlier);
  for (const pair of text.split(",").filter(Boolean)) {
    const [, name = "", on] = /^\s*(\w+)=(true|false)\s*$/.exec(pair) ?? [];
    if (!GATES.includes(name))
      throw new Error(`--${flag} takes NAME=true or NAME=false for ${GATES.join(", ")}, not "${pair}".`);
    gates.set(name, on === "true");
  }
  return gates;
};

const asAddress: FlagParser<Flags["listen"]> = (text, flag) => {
  const [, ipv6, host, port] = /^(?:\[(.+)]|([^:]*)):(\d+)$/.exec(text) ?? [];
  if (!port || Number(port) > 65_535) throw new Error(`--${flag} takes HOST:PORT or :PORT, not "${text}".`);
  return { host: ipv6 || host || undefined, port: Number(port) };
};

const OPTIONS = [
  valueFlag("--spoke-cluster-name <name>", "this cluster's name, which is its namespace on the hub (required)", asText),
  valueFlag("--cluster-name <name>", "the same as --spoke-cluster-name", asText),
  valueFlag("--spoke-kubeconfig <path>", "the managed cluster (--kubeconfig, else the usual places)", asText),
  valueFlag("--workload-source-driver <name>", "kube or mqtt (kube)", asOneOf("kube", "mqtt")),
  valueFlag(
    "--workload-source-config <path>",
    `the hub's kubeconfig, or the MQTT config (${DEFAULT_SOURCE_CONFIG})`,
    asText,
  ),
  valueFlag("--agent-id <id>", "marks this agent's AppliedManifestWorks (the hub hash)", asText),
  valueFlag("--cloudevents-client-id <id>", "the agent's name towards the broker", asText),
  valueFlag("--cloudevents-client-codecs <list>", "only manifestbundle", asOneOf("manifestbundle")),
  valueFlag("--feature-gates <list>", "such as RawFeedbackJsonString=true", asGates),
  valueFlag("--status-sync-interval <time>", "how often objects are polled (10s)", asDuration(1)),
  valueFlag(
    "--appliedmanifestwork-eviction-grace-period <time>",
    "how long objects outlive a vanished work (60m)",
    asDuration(0),
  ),
  valueFlag("--max-feedback-watch <n>", "the most informers for Watch feedback (50)", asInteger(0)),
  valueFlag("--max-json-raw-length <n>", "the longest raw JSON feedback, in bytes (1024)", asInteger(0)),
  valueFlag("--workload-agent-workers <n>", "works handled at once (32)", asInteger(1)),
  valueFlag("--kube-api-qps <n>", "requests a second to the spoke (no limit)", asNumber),
  valueFlag("--kube-api-burst <n>", `requests at once before that limit holds (${DEFAULT_BURST})`, asInteger(1)),
  valueFlag("--hub-kube-api-qps <n>", "requests a second to the hub (no limit)", asNumber),
  valueFlag("--hub-kube-api-burst <n>", `requests at once before that limit holds (${DEFAULT_BURST})`, asInteger(1)),
  new Option("--disable-leader-election", "run without a Lease"),
  valueFlag("--kubeconfig <path>", "the cluster that holds the leader's Lease (the spoke)", asText),
  valueFlag("--namespace <name>", "the Lease's namespace (that of the pod or of the context)", asText),
  valueFlag("--leader-election-lease-duration <time>", "(15s)", asDuration(1)),
  valueFlag("--leader-election-renew-deadline <time>", "(10s)", asDuration(1)),
  valueFlag("--leader-election-retry-period <time>", "(2s)", asDuration(1)),
  valueFlag("--listen <[host]:port>", "serve /healthz, /readyz and /metrics over HTTP (off)", asAddress),
  valueFlag("--terminate-on-files <path>", "end when this file changes; may be repeated", asList),
  valueFlag("-v, --v <n>", `log level: from ${DEBUG_VERBOSITY}, debug (0)`, asInteger(0)),
  // Upstream's deployments pass these. They have no effect.
  valueFlag("--hub-kubeconfig <path>", "", asText).hideHelp(),
  valueFlag("--hub-kubeconfig-dir <path>", "", asText).hideHelp(),
];

/** Rewrites Go's ways to write a flag that commander does not know. */
function fromGoSpelling(arg: string): string[] {
  if (arg === "--disable-leader-election=false") return [];
  if (arg === "--disable-leader-election=true") return ["--disable-leader-election"];
  return [arg.replace(/^-v=/, "--v=")];
}

function rateLimit(perSecond = 0, burst = DEFAULT_BURST): RateLimit | undefined {
  return perSecond > 0 ? { perSecond, burst } : undefined;
}

function agentInvocation(flags: Flags): Invocation {
  const clusterName = flags.spokeClusterName ?? flags.clusterName;
  if (!clusterName) throw new Error("--spoke-cluster-name is required. See --help.");
  if (!/^[a-z\d](?:[-a-z\d]{0,61}[a-z\d])?$/.test(clusterName))
    throw new Error(`--spoke-cluster-name must be a namespace's name, not "${clusterName}".`);
  const leaderElection = {
    kubeconfig: flags.kubeconfig,
    namespace: flags.namespace,
    leaseDurationMs: flags.leaderElectionLeaseDuration,
    renewDeadlineMs: flags.leaderElectionRenewDeadline,
    retryPeriodMs: flags.leaderElectionRetryPeriod,
  };
  const options: AgentOptions = {
    clusterName,
    spokeKubeconfig: flags.spokeKubeconfig || flags.kubeconfig,
    driver: flags.workloadSourceDriver ?? "kube",
    config: flags.workloadSourceConfig || DEFAULT_SOURCE_CONFIG,
    agentId: flags.agentId || undefined,
    clientId: flags.cloudeventsClientId || undefined,
    concurrency: flags.workloadAgentWorkers,
    statusIntervalMs: flags.statusSyncInterval,
    evictionGraceMs: flags.appliedmanifestworkEvictionGracePeriod,
    maxWatches: flags.maxFeedbackWatch,
    rawJsonFeedback: flags.featureGates?.get("RawFeedbackJsonString") ?? flags.featureGates?.get("AllAlpha") ?? false,
    maxRawJsonBytes: flags.maxJsonRawLength,
    spokeRateLimit: rateLimit(flags.kubeApiQps, flags.kubeApiBurst),
    hubRateLimit: rateLimit(flags.hubKubeApiQps, flags.hubKubeApiBurst),
    leaderElection: flags.disableLeaderElection ? undefined : leaderElection,
    ...flags.listen,
  };
  return {
    name: "agent",
    options,
    debug: (flags.v ?? 0) >= DEBUG_VERBOSITY,
    terminateOn: flags.terminateOnFiles ?? [],
  };
}

function noSuchCommand(words: readonly string[]): Error {
  return new Error(`The commands are "agent", "crds hub" and "crds spoke", not "${words.join(" ")}".`);
}

export async function parseCommand(args: readonly string[]): Promise<Invocation> {
  let invocation: Invocation = { name: "help" };
  const program = createProgram("work-agent")
    .description(
      "Applies the ManifestWorks of an Open Cluster Management hub to a cluster, and reports their status. " +
        "Defaults are in brackets.",
    )
    .helpCommand(false)
    // Stray arguments get our own message.
    .allowExcessArguments();
  for (const option of OPTIONS) program.addOption(option);
  program
    .command("agent", { isDefault: true })
    .description("run the agent (the default)")
    .action((_: unknown, command: Command) => {
      if (command.args.length > 0) throw noSuchCommand(program.args);
      invocation = agentInvocation(program.opts<Flags>());
    });
  program
    .command("crds [hub|spoke]")
    .description("print the CustomResourceDefinition that the hub or the spoke needs, for kubectl apply -f -")
    .action((side: string | undefined, _: unknown, command: Command) => {
      if (command.args.length > 1 || (side !== "hub" && side !== "spoke")) throw noSuchCommand(program.args);
      invocation = { name: "crds", side };
    });

  await runProgram(program, args.flatMap(fromGoSpelling));
  return invocation;
}
