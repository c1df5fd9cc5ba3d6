import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

/**
 * Runs a shell command if this process ends before the returned function is called. It works after SIGKILL too:
 * the shell waits on a pipe that only this process holds.
 */
export function whenOrphaned(command: string, argument: string): () => void {
  const shell = spawn("/bin/sh", ["-c", `read _ || { ${command}; }`, "sh", argument], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  shell.stdin.on("error", () => {});
  return () => {
    if (!shell.stdin.writableEnded) shell.stdin.end("\n");
  };
}

export interface ScratchDirectory extends AsyncDisposable {
  readonly path: string;
  remove(): Promise<void>;
}

/** A temporary directory that goes away at `remove()`, or when this process ends in any way. */
export async function scratchDirectory(): Promise<ScratchDirectory> {
  const path = await mkdtemp(join(tmpdir(), "kubeloom-"));
  // The pause lets the servers that write into it be killed first.
  const standDown = whenOrphaned('sleep 0.5; rm -rf "$1"', path);
  const remove = async (): Promise<void> => {
    await rm(path, { recursive: true, force: true });
    standDown();
  };
  return { path, remove, [Symbol.asyncDispose]: remove };
}

/** Collects things to undo, and undoes them newest first. */
export class Undo {
  readonly #steps: (() => Promise<unknown>)[] = [];

  push(step: () => Promise<unknown>): void {
    this.#steps.push(step);
  }

  async run(): Promise<void> {
    while (this.#steps.length > 0) {
      const step = this.#steps.pop()!;
      await step();
    }
  }

  /** Runs `setUp`, and undoes what it got done if it fails. */
  async onFailure<T>(setUp: () => Promise<T>): Promise<T> {
    try {
      return await setUp();
    } catch (error) {
      await this.run();
      throw error;
    }
  }
}
