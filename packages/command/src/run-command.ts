import { messageOf } from "@kubeloom/client/internal";
import { onTermination } from "./termination.ts";

/**
 * Runs a command's main function. Its signal aborts at SIGTERM or SIGINT, and when stdout is closed. A failure ends the
 * process with one line on stderr and exit code 1.
 */
export async function runCommand(name: string, main: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const stopping = new AbortController();
  const cancel = onTermination(() => stopping.abort());
  process.stdout.on("error", () => stopping.abort());
  try {
    await main(stopping.signal);
  } catch (error) {
    const { signal } = stopping;
    if (signal.aborted && [error, (error as Error | undefined)?.cause].includes(signal.reason)) return;
    // Exiting, rather than waiting for what the failure left behind, also ends a reconciler that has lost its lease.
    process.stderr.write(`${name}: ${messageOf(error).replaceAll(/\s*\n\s*/g, " ")}\n`, () => process.exit(1));
  } finally {
    cancel();
  }
}
