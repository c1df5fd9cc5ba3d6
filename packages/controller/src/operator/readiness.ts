import { ApiError, hasCode } from "@kubeloom/client";
import { describeKind, messageOf } from "@kubeloom/client/internal";
import type { InformerPool, InformerStatus, PooledInformer } from "@kubeloom/informer";
import type { ControllerStatus } from "../controller.ts";

/** Something that an operator cannot work without. */
export interface Dependency {
  readonly description: string;
  readonly status: InformerStatus | undefined;
}

/** A cache that has synced goes on answering reads when it falls behind. One whose kind is gone is rightly empty. */
function answersReads({ synced, status }: PooledInformer): boolean {
  return synced && !hasCode(status.error, "UNKNOWN_KIND");
}

/**
 * The controllers' sources, the leases of the pools that were named besides, and every cache that reads come from. A
 * cache that a read started and that never synced is none of these: its reads reject, and the reader has seen that.
 */
export function cachesOf(
  controllers: readonly { readonly status: ControllerStatus; readonly pool: InformerPool | undefined }[],
  furtherPools: readonly InformerPool[],
): Dependency[] {
  const sources = controllers.flatMap((controller) => controller.status.sources);
  const optional = new Set(sources.filter((source) => source.optional).map(({ description }) => description));
  const pooled = [
    ...controllers.flatMap(({ pool }) => pool?.informers.filter(answersReads) ?? []),
    ...furtherPools.flatMap((pool) => pool.informers.filter((each) => each.leased || answersReads(each))),
  ];
  // A source over a set of namespaces is described by its kind alone, and has an informer in each.
  const isOptional = ({ description, type }: PooledInformer): boolean =>
    optional.has(description) || optional.has(describeKind(type));
  return [...sources.filter((source) => !source.optional), ...pooled.filter((each) => !isOptional(each))];
}

/** Whether this replica could take the Lease. One that cannot is no standby. */
export class Candidacy implements Dependency {
  readonly description: string;
  status: InformerStatus = { state: "syncing", since: new Date() };

  constructor(leaseName: string) {
    this.description = `The election for the Lease "${leaseName}"`;
  }

  /** Takes the result of one try. An outage counts as staleness; a refusal will not pass, and counts at once. */
  note(failure: unknown): void {
    const isRefusal = failure instanceof ApiError && failure.statusCode < 500 && failure.statusCode !== 429;
    const failedState = isRefusal || this.status.state === "syncing" ? "syncing" : "stale";
    const state = failure === undefined ? "live" : failedState;
    const since = state === this.status.state ? this.status.since : new Date();
    this.status = { state, since, error: failure as Error | undefined };
  }
}

/** One line for each dependency that is unsynced, stopped, or has been stale for too long. */
export function problemsOf(dependencies: readonly Dependency[], staleAfterMs: number): string[] {
  const lines = dependencies.flatMap(({ description, status }) => {
    if (!status || status.state === "live") return [];
    if (status.state === "stale" && Date.now() - status.since.getTime() < staleAfterMs) return [];
    const cause = status.error ? `: ${messageOf(status.error)}` : "";
    return `${description} is ${status.state} since ${status.since.toISOString()}${cause}`;
  });
  return [...new Set(lines)];
}
