import { parseArgs } from "node:util";
import { integerFlag } from "@kubeloom/command";

export const USAGE = `The hub end of Open Cluster Management's CloudEvents link: sends ManifestWorks to agents over MQTT.

Usage:
  work-source serve --config FILE [--prune] [--resync-interval SECONDS] [--log-level LEVEL]
  work-source apply -f FILE... [--cluster NAME]... [--wait]
  work-source delete (NAME... --cluster NAME... | -f FILE...) [--wait] [--force]
  work-source get [NAME...] [--cluster NAME]... [-l SELECTOR] [-o table|json|yaml]
  work-source watch [NAME...] [--cluster NAME]... [-l SELECTOR] [-o table|json]

Commands work on the database, also while serve runs. Serve sends what they save, records statuses and answers resyncs.
Given --config, apply and delete also send at once, and watch also does the job of serve.

Options:
      --db FILE                  The SQLite database (default work-source.db)
      --config FILE              The MQTT config, in upstream's format
      --source-id ID             Default: the source in the config's topics, else the one in the database
  -f, --filename FILE            YAML or JSON, a folder of such files, or - for standard input
  -c, --cluster NAME             May be repeated. Default for a file: each work's metadata.namespace
  -l, --selector SELECTOR        A label selector
  -o, --output FORMAT
      --wait                     Until the agents have applied, or deleted, the works
      --timeout SECONDS          For sending and for --wait (default 60)
      --force                    Forget the works now, without their agents' confirmation
      --prune                    Delete from clusters the works of this source that the database has no record of
      --resync-interval SECONDS  The longest time between resyncs (default 300)
      --log-level LEVEL          debug, info, warn or error (default info)
  -h, --help`;

const COMMON = ["db", "config", "source-id"];
const FLAGS = {
  serve: ["prune", "resync-interval", "log-level"],
  apply: ["filename", "cluster", "wait", "timeout"],
  delete: ["filename", "cluster", "wait", "timeout", "force"],
  get: ["cluster", "selector", "output"],
  watch: ["cluster", "selector", "output"],
};

export interface Options {
  readonly command: keyof typeof FLAGS;
  readonly names: readonly string[];
  readonly db: string;
  readonly config: string | undefined;
  readonly sourceId: string | undefined;
  readonly files: readonly string[];
  readonly clusters: readonly string[];
  readonly selector: string | undefined;
  readonly output: string;
  readonly wait: boolean;
  readonly timeoutMs: number;
  readonly force: boolean;
  readonly prune: boolean;
  readonly resyncMs: number;
  readonly logLevel: string;
}

function choice(flag: string, value: string | undefined, choices: readonly [string, ...string[]]): string {
  if (value !== undefined && !choices.includes(value))
    throw new Error(`--${flag} must be one of ${choices.join(", ")}, not "${value}".`);
  return value ?? choices[0];
}

/** Undefined if help was asked for. */
export function parseCommandLine(args: string[]): Options | undefined {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      db: { type: "string" },
      config: { type: "string" },
      "source-id": { type: "string" },
      filename: { type: "string", short: "f", multiple: true },
      cluster: { type: "string", short: "c", multiple: true },
      selector: { type: "string", short: "l" },
      output: { type: "string", short: "o" },
      wait: { type: "boolean" },
      timeout: { type: "string" },
      force: { type: "boolean" },
      prune: { type: "boolean" },
      "resync-interval": { type: "string" },
      "log-level": { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return undefined;
  const [name = "", ...names] = positionals;
  if (!Object.hasOwn(FLAGS, name))
    throw new Error(
      `${name ? `"${name}" is not a command. ` : ""}Give one of ${Object.keys(FLAGS).join(", ")}, or --help.`,
    );
  const command = name as Options["command"];
  for (const [flag, value] of Object.entries(values)) {
    if (![...COMMON, ...FLAGS[command]].includes(flag)) throw new Error(`${command} does not take --${flag}.`);
    if ([value].flat().includes("")) throw new Error(`--${flag} must not be empty.`);
  }
  const { filename: files = [], cluster: clusters = [] } = values;
  if (names.length > 0 && (command === "serve" || command === "apply" || files.length > 0))
    throw new Error(`${command} does not take "${names[0]}" here. Each file needs its own -f.`);
  if (command === "serve" && !values.config) throw new Error("serve needs --config.");
  if (command === "apply" && files.length === 0) throw new Error("apply needs -f FILE.");
  if (command === "delete" && files.length === 0 && (names.length === 0 || clusters.length === 0))
    throw new Error("delete needs names and --cluster, or -f FILE.");
  if (values.force && values.wait)
    throw new Error("--force gives up on the agents' confirmation, so there is none to --wait for.");
  const seconds = { min: 1, max: 2_000_000 };
  return {
    command,
    names: [...new Set(names)],
    db: values.db ?? "work-source.db",
    config: values.config,
    sourceId: values["source-id"],
    files,
    clusters: [...new Set(clusters)],
    selector: values.selector,
    output: choice("output", values.output, command === "get" ? ["table", "json", "yaml"] : ["table", "json"]),
    wait: values.wait ?? false,
    timeoutMs: 1000 * (integerFlag("timeout", values.timeout, seconds) ?? 60),
    force: values.force ?? false,
    prune: values.prune ?? false,
    resyncMs: 1000 * (integerFlag("resync-interval", values["resync-interval"], seconds) ?? 300),
    logLevel: choice("log-level", values["log-level"], ["info", "debug", "warn", "error"]),
  };
}
