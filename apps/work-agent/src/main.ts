#!/usr/bin/env node
import { unwatchFile, watchFile } from "node:fs";
import { runCommand } from "@kubeloom/command";
import { parseCommand } from "./flags.ts";

await runCommand("work-agent", async (signal) => {
  const command = await parseCommand(process.argv.slice(2));
  if (command.name === "help") return;
  if (command.name === "crds") {
    const { CRDS } = await import("./crds.ts");
    return console.log(JSON.stringify(CRDS[command.side], undefined, 2));
  }

  const [{ pino }, { startAgent }] = await Promise.all([import("pino"), import("./agent.ts")]);
  // An error's other fields can hold what a server quoted from an object.
  const serializers = { err: (error: unknown) => (error instanceof Error ? error.message : error) };
  const logger = pino({ level: command.debug ? "debug" : "info", base: null, serializers }, process.stderr);
  const agent = await startAgent({ ...command.options, logger, signal });
  for (const path of command.terminateOn) {
    watchFile(path, { interval: 1000 }, (now, before) => {
      if (now.mtimeMs === before.mtimeMs) return;
      logger.info({ path }, "A watched file has changed");
      // A failure comes out of `done`.
      agent.stop().catch(() => {});
    });
  }
  await agent.done.finally(() => command.terminateOn.forEach((path) => unwatchFile(path)));
});
