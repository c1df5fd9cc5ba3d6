import { messageOf } from "@kubeloom/client";
import { onTermination } from "./operator/shutdown.ts";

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

/** A flag's value as a whole number within bounds, or undefined if the flag was not given. */
export function integerFlag(
  flag: string,
  value: string | undefined,
  { min = 0, max = Number.MAX_SAFE_INTEGER } = {},
): number | undefined {
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
  const range = max === Number.MAX_SAFE_INTEGER ? `from ${min}` : `from ${min} to ${max}`;
  throw new Error(`--${flag} must be a whole number ${range}, not "${value}".`);
}
