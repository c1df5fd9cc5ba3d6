#!/usr/bin/env node
import { runCommand } from "@kubeloom/command";
import { parseCommandLine } from "./command-line.ts";

await runCommand("work-source", async (signal) => {
  const options = await parseCommandLine(process.argv.slice(2));
  if (!options) return;
  const commands = await import("./commands.ts");
  await commands.COMMANDS[options.command](options, signal);
});
