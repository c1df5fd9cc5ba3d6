import { readFileSync } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

export function percentile(values: readonly number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const rank = Math.max(1, Math.ceil((values.length * percent) / 100));
  return sorted[rank - 1] ?? NaN;
}

export function median(values: readonly number[]): number {
  return percentile(values, 50);
}

/** User and system time of this process so far, all threads. */
export function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** The same for another process. NaN where there is no /proc. */
export function cpuSecondsOf(pid: number | undefined): number {
  if (process.platform !== "linux") return NaN;
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]!.split(" ");
  const ticksPerSecond = 100;
  return (Number(fields[11]) + Number(fields[12])) / ticksPerSecond;
}

/** Returns the way to read the time, and this process's CPU time, since this call. */
export function stopwatch(): () => { seconds: number; cpuSeconds: number } {
  const began = performance.now();
  const cpuBefore = cpuSeconds();
  return () => ({ seconds: (performance.now() - began) / 1000, cpuSeconds: cpuSeconds() - cpuBefore });
}

/** The highest resident memory of this process so far. */
export function peakBytes(): number {
  // On Linux, maxRSS starts from that of the parent process.
  if (process.platform !== "linux") return process.resourceUsage().maxRSS * 1024;
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))?.[1]) * 1024;
}

let collect: (() => void) | undefined;

/** The heap and the buffers in use after a full collection. */
export async function retainedBytes(): Promise<number> {
  setFlagsFromString("--expose-gc");
  collect ??= runInNewContext("gc") as () => void;
  collect();
  await setImmediate();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}
