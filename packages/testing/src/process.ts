import { spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { createServer, type AddressInfo, type Server } from "node:net";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { whenOrphaned } from "./cleanup.ts";

const KEPT_OUTPUT = 1 << 20;

/** A child process that cannot outlive this one. */
export interface ManagedProcess extends AsyncDisposable {
  readonly pid: number | undefined;
  /** The exit code, or null after a signal or a failure to start. */
  readonly exited: Promise<number | null>;
  /** The last megabyte of stdout and stderr. */
  output(): string;
  /** Polls `check` until it is true. Rejects, with the end of the output, if the process exits or time runs out. */
  until(check: () => boolean | Promise<boolean>, options?: { timeoutMs?: number }): Promise<void>;
  /** Sends `signal` (SIGKILL by default) and waits for the exit. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

export function startProcess(
  command: string,
  args: readonly string[],
  options: Pick<SpawnOptions, "cwd" | "env" | "uid" | "gid"> = {},
): ManagedProcess {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const standDown = child.pid === undefined ? undefined : whenOrphaned('kill -9 "$1"', String(child.pid));
  let output = "";
  let running = true;
  const record = (text: string): void => {
    output += text;
    if (output.length > 2 * KEPT_OUTPUT) output = output.slice(-KEPT_OUTPUT);
  };
  child.stdout.setEncoding("utf8").on("data", record);
  child.stderr.setEncoding("utf8").on("data", record);
  child.on("error", (error) => record(error.message));
  const exited = new Promise<number | null>((resolve) => {
    child.on("close", (code) => {
      running = false;
      standDown?.();
      resolve(child.pid === undefined ? null : code);
    });
  });
  const stop = (signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> => {
    child.kill(signal);
    return exited;
  };
  return {
    pid: child.pid,
    exited,
    output: () => output,
    async until(check, { timeoutMs = 120_000 } = {}) {
      const deadline = performance.now() + timeoutMs;
      for (;;) {
        const wasRunning = running;
        if (await check()) return;
        if (!wasRunning || performance.now() > deadline) {
          const what = wasRunning ? `was not ready after ${timeoutMs} ms` : "exited";
          throw new Error(`${basename(command)} ${what}. Its output ends:\n${output.slice(-3000)}`);
        }
        await sleep(40);
      }
    },
    stop,
    async [Symbol.asyncDispose]() {
      await stop();
    },
  };
}

/** Listens on a free loopback port, and returns it. */
export async function listenOnLoopback(server: Server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

/**
 * A loopback port that is free now. It lies below the range that the kernel gives to outgoing connections, so none of
 * those takes it while its server restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 22_000);
    const server = createServer();
    try {
      await once(server.listen(port, "127.0.0.1"), "listening");
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") continue;
      throw error;
    }
    await once(server.close(), "close");
    return port;
  }
}
