export { integerFlag } from "./flags.ts";
export { runCommand } from "./run-command.ts";
export { onTermination } from "./termination.ts";
