import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { progress } from "./report.ts";

const SOURCES = join(import.meta.dirname, "../peers");
const BUILT = join(import.meta.dirname, "../node_modules/.cache/peers");

/** How to build each peer in its own folder, and the program that results. */
const BUILDS = new Map([
  ["client-go", { command: ["go", "build", "-o", join(BUILT, "client-go"), "."], program: "client-go" }],
  ["kube-rs", { command: ["cargo", "build", "--release", "--target-dir", BUILT], program: "release/kube-rs" }],
]);

function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Reads a `--peer` as its name and shell command. One of the project's own is built first. */
export function peerOf(flag: string): [string, string] {
  const [, name, command] = /^([^=]+)=(.+)$/s.exec(flag) ?? [];
  if (name && command) return [name, command];
  const build = BUILDS.get(flag);
  if (!build) throw new Error(`--peer takes ${[...BUILDS.keys()].join(", ")} or NAME=COMMAND, not "${flag}".`);
  progress(`building ${flag}`);
  const [tool, ...args] = build.command;
  execFileSync(tool!, args, { cwd: join(SOURCES, flag), stdio: ["ignore", "ignore", "inherit"] });
  return [flag, shellWord(join(BUILT, build.program))];
}
