import { startProcess } from "@kubeloom/testing";

/** Runs a command to its end, and parses the last line that it prints as JSON. */
async function resultOf<Result>(command: string, args: readonly string[], env?: NodeJS.ProcessEnv): Promise<Result> {
  const child = startProcess(command, args, { env: { ...process.env, ...env } });
  const code = await child.exited;
  const line = child
    .output()
    .split("\n")
    .findLast((each) => each.startsWith("{"));
  if (code !== 0 || !line) throw new Error(`${args.at(-1)} ended with code ${code}: ${child.output().slice(-2000)}`);
  return JSON.parse(line) as Result;
}

/** Runs a scenario's `worker` in a fresh process. */
export function inWorker<Result>(scenario: string, input: unknown): Promise<Result> {
  return resultOf(process.execPath, [
    ...process.execArgv,
    process.argv[1]!,
    scenario,
    "--worker",
    JSON.stringify(input),
  ]);
}

/** Runs an external peer's shell command. */
export function runPeer<Result>(command: string, env?: NodeJS.ProcessEnv): Promise<Result> {
  return resultOf("/bin/sh", ["-c", `exec ${command}`], env);
}
