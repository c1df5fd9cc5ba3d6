import type { Client } from "@kubeloom/client";
import { messageOf, onAbort } from "@kubeloom/client/internal";
import { refreshOnRead } from "../fresh-signal.ts";
import { Election, type LeaderOptions } from "./election.ts";

export class LeadershipLostError extends Error {
  override readonly name = "LeadershipLostError";
  readonly code = "LEADERSHIP_LOST";
}

/**
 * Waits to be the leader, runs `work`, and releases the lease once that has ended. The work's signal aborts when the
 * outer one does or the lease is lost; in the second case this rejects with a LeadershipLostError after the work ends.
 * Resolves to undefined, without running the work, if the outer signal aborts first.
 */
export async function runAsLeader<T>(
  client: Client,
  options: LeaderOptions,
  work: (leadership: { readonly signal: AbortSignal }) => Promise<T> | T,
): Promise<T | undefined> {
  const election = new Election(client, options);
  const working = new AbortController();
  const renewing = new AbortController();
  const unlisten = onAbort(options.signal, () => working.abort(options.signal?.reason));
  let lost: LeadershipLostError | undefined;
  const lose = (why: string, cause?: unknown): void => {
    const detail = cause === undefined ? "." : `: ${messageOf(cause)}`;
    lost ??= new LeadershipLostError(`Lost the Lease "${options.name}": ${why}${detail}`, { cause });
    working.abort(lost);
    renewing.abort();
  };

  let keeping, result;
  try {
    await election.acquire(working.signal);
    if (!working.signal.aborted) {
      refreshOnRead(working.signal, () => {
        if (!renewing.signal.aborted && election.overdue) lose("it was not renewed in time");
      });
      keeping = election.keep(renewing.signal, lose);
      result = await work({ signal: working.signal });
    }
  } catch (error) {
    // Work commonly ends by rejecting with its signal's reason, which is no failure.
    const isAbort = error === working.signal.reason || (error as Error | undefined)?.name === "AbortError";
    if (!working.signal.aborted || !isAbort) throw error;
  } finally {
    unlisten();
    renewing.abort();
    working.abort();
    await keeping;
    if (!lost) await election.release();
  }
  if (lost) throw lost;
  return result;
}
