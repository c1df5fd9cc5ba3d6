import { Command, CommanderError, Option } from "commander";

/** Turns the text of a flag into its value. `earlier` is its value so far, if the flag is repeated. */
export type FlagParser<T> = (text: string, flag: string, earlier: T | undefined) => T;

export const asText: FlagParser<string> = (text) => text;

/** For a flag that may be repeated. */
export const asList: FlagParser<string[]> = (text, _, earlier = []) => [...earlier, text];

export function asOneOf(...choices: readonly string[]): FlagParser<string> {
  const expected = choices.length > 2 ? `one of ${choices.join(", ")}` : choices.join(" or ");
  return (text, flag) => {
    if (!choices.includes(text)) throw new Error(`--${flag} must be ${expected}, not "${text}".`);
    return text;
  };
}

/** A flag that takes a value, such as `valueFlag("--port <n>", …)`. */
export function valueFlag<T>(usage: string, help: string, parse: FlagParser<T>): Option {
  const option = new Option(usage, help);
  return option.argParser<T | undefined>((text, earlier) => {
    // Commander would take the next flag for the value that is missing.
    if (/^-\D/.test(text)) throw new Error(`--${option.name()} needs a value, and "${text}" looks like a flag.`);
    return parse(text, option.name(), earlier);
  });
}

/** A commander program that throws its failures, for `runCommand` to print, and never ends the process. */
export function createProgram(name: string): Command {
  return new Command(name)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ writeErr() {} })
    .exitOverride();
}

/** Parses the arguments, and runs the action that they choose, unless they ask for help. */
export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw usageError(error, program);
  }
}

function usageError(error: CommanderError, program: Command): Error {
  const advice = `Give one of ${program.commands.map((command) => command.name()).join(", ")}, or --help.`;
  switch (error.code) {
    // Commander's answer to a missing command is its whole help.
    case "commander.help":
      return new Error(advice);
    case "commander.unknownCommand":
      return new Error(`"${program.args[0]}" is not a command. ${advice}`);
    default:
      return new Error(error.message.replace(/^error: /, ""));
  }
}
