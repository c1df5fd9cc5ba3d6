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
import type { Command, Option } from "commander";

const DEFAULT_DB = "work-source.db";
const DEFAULT_TIMEOUT_SECONDS = 60;
const DEFAULT_RESYNC_SECONDS = 300;

export interface Options {
  readonly command: "serve" | "apply" | "delete" | "get" | "watch";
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

/** The flags that were given, under commander's names for them. */
interface Flags {
  readonly db?: string;
  readonly config?: string;
  readonly sourceId?: string;
  readonly filename?: string[];
  readonly cluster?: string[];
  readonly selector?: string;
  readonly output?: string;
  readonly wait?: boolean;
  readonly timeout?: number;
  readonly force?: boolean;
  readonly prune?: boolean;
  readonly resyncInterval?: number;
  readonly logLevel?: string;
}

const asSeconds: FlagParser<number | undefined> = (text, flag) => integerFlag(flag, text, { min: 1, max: 2_000_000 });

/** No flag here takes an empty value. */
function flag<T>(usage: string, help: string, parse: FlagParser<T>): Option {
  return valueFlag<T>(usage, help, (text, name, earlier) => {
    if (text === "") throw new Error(`--${name} must not be empty.`);
    return parse(text, name, earlier);
  });
}

/** Adds the flags that apply and delete share. */
function withWriteFlags(command: Command, goal: string): Command {
  return command
    .addOption(
      flag(
        "-f, --filename <file>",
        "YAML or JSON, a folder of such files, or - for standard input; may be repeated",
        asList,
      ),
    )
    .addOption(
      flag("-c, --cluster <name>", "may be repeated (default for a file: each work's metadata.namespace)", asList),
    )
    .option("--wait", `wait until the agents have ${goal} the works`)
    .addOption(
      flag("--timeout <seconds>", `for sending and for --wait (default: ${DEFAULT_TIMEOUT_SECONDS})`, asSeconds),
    );
}

/** Adds the arguments and flags that get and watch share. */
function withReadFlags(command: Command, ...formats: readonly string[]): Command {
  return command
    .argument("[names...]")
    .addOption(flag("-c, --cluster <name>", "may be repeated (default: all)", asList))
    .addOption(flag("-l, --selector <selector>", "a label selector", asText))
    .addOption(flag("-o, --output <format>", `${formats.join(", ")} (default: table)`, asOneOf(...formats)));
}

function defineProgram(): Command {
  const program = createProgram("work-source")
    .description(
      "The hub end of Open Cluster Management's CloudEvents link: sends ManifestWorks to agents over MQTT.\n\n" +
        "Commands work on the database, also while serve runs. " +
        "Given --config, apply and delete also send at once, and watch also does the job of serve.",
    )
    .addOption(flag("--db <file>", `the SQLite database (default: ${DEFAULT_DB})`, asText))
    .addOption(flag("--config <file>", "the MQTT config, in upstream's format", asText))
    .addOption(
      flag("--source-id <id>", "(default: the source in the config's topics, else the one in the database)", asText),
    )
    .helpCommand(false)
    .addHelpText("after", "\nEach command has its own --help.")
    // Stray arguments get our own message.
    .allowExcessArguments();

  program
    .command("serve")
    .description("send what other commands save, record statuses and answer resyncs; needs --config")
    .option("--prune", "delete from clusters the works of this source that the database has no record of")
    .addOption(
      flag(
        "--resync-interval <seconds>",
        `the longest time between resyncs (default: ${DEFAULT_RESYNC_SECONDS})`,
        asSeconds,
      ),
    )
    .addOption(
      flag(
        "--log-level <level>",
        "debug, info, warn or error (default: info)",
        asOneOf("info", "debug", "warn", "error"),
      ),
    );
  withWriteFlags(program.command("apply"), "applied").description("create or replace the works in the files");
  withWriteFlags(program.command("delete"), "deleted")
    .description("delete works, by name and --cluster, or by file")
    .argument("[names...]")
    .option("--force", "forget the works now, without their agents' confirmation");
  withReadFlags(program.command("get"), "table", "json", "yaml").description("print works and their statuses");
  withReadFlags(program.command("watch"), "table", "json").description("print works, and then each change");
  return program;
}

function optionsOf(command: Options["command"], names: readonly string[], flags: Flags): Options {
  const { filename: files = [], cluster: clusters = [] } = flags;
  if (names.length > 0 && (command === "serve" || command === "apply" || files.length > 0))
    throw new Error(`${command} does not take "${names[0]}" here. Each file needs its own -f.`);
  if (command === "serve" && !flags.config) throw new Error("serve needs --config.");
  if (command === "apply" && files.length === 0) throw new Error("apply needs -f FILE.");
  if (command === "delete" && files.length === 0 && (names.length === 0 || clusters.length === 0))
    throw new Error("delete needs names and --cluster, or -f FILE.");
  if (flags.force && flags.wait)
    throw new Error("--force gives up on the agents' confirmation, so there is none to --wait for.");
  return {
    command,
    names: [...new Set(names)],
    db: flags.db ?? DEFAULT_DB,
    config: flags.config,
    sourceId: flags.sourceId,
    files,
    clusters: [...new Set(clusters)],
    selector: flags.selector,
    output: flags.output ?? "table",
    wait: flags.wait ?? false,
    timeoutMs: 1000 * (flags.timeout ?? DEFAULT_TIMEOUT_SECONDS),
    force: flags.force ?? false,
    prune: flags.prune ?? false,
    resyncMs: 1000 * (flags.resyncInterval ?? DEFAULT_RESYNC_SECONDS),
    logLevel: flags.logLevel ?? "info",
  };
}

/** Undefined if help was asked for, and has been printed. */
export async function parseCommandLine(args: readonly string[]): Promise<Options | undefined> {
  const program = defineProgram();
  let options: Options | undefined;
  for (const command of program.commands) {
    command.action(() => {
      options = optionsOf(command.name() as Options["command"], command.args, command.optsWithGlobals<Flags>());
    });
  }
  await runProgram(program, args);
  return options;
}
