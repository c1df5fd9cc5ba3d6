import { createHash } from "node:crypto";
import type { CallOptions, RateLimit } from "@kubeloom/client";
import type { ManifestWork, WorkStatus } from "@kubeloom/manifest-work";
import type { Logger } from "@kubeloom/controller";
import type { Feed, InformerPool } from "@kubeloom/informer";

export interface DriverOptions {
  /** The path given as `--workload-source-config`. */
  readonly config: string;
  readonly clusterName: string;
  /** `--cloudevents-client-id`, if it was given. */
  readonly clientId?: string | undefined;
  /** A limit on requests to a Kubernetes hub. */
  readonly rateLimit?: RateLimit | undefined;
  readonly logger: Logger;
}

/**
 * Where works come from, and where their statuses go. The agent handles one work at a time for each name, and passes
 * to each write the work as it last had it, from `get` or from the write before.
 */
export interface WorkDriver {
  /** Identifies the hub. It starts the name of every record. See `hubHashOf`. */
  readonly hubHash: string;

  /**
   * Changes to this cluster's works: any informer fits, pooled or not. Works are told apart by `metadata.name`, whatever the
   * keys. The agent starts once the feed is ready, and `/readyz` shows its `status`.
   */
  readonly works: Feed<ManifestWork>;

  /** The pool behind `works`, if there is one, for metrics. */
  readonly pool?: InformerPool | undefined;

  /**
   * The work as it is known now, with no request. It shows the driver's own writes, at once or by the time that
   * `works.writesShown` resolves.
   */
  get(name: string): ManifestWork | undefined;

  /**
   * Puts `WORK_FINALIZER` on the work, unless its deletion has begun. Gives the work as it is now, or undefined if it is
   * gone.
   */
  addFinalizer(work: ManifestWork, options: CallOptions): Promise<ManifestWork | undefined>;

  /**
   * Replaces the work's status with one that differs from it. Gives the work as it is now, or undefined if it is gone.
   * If the work has changed since, the driver may store the status all the same, or reject with the code CONFLICT.
   * After any rejection the agent tries again, with back-off.
   */
  writeStatus(work: ManifestWork, status: WorkStatus, options: CallOptions): Promise<ManifestWork | undefined>;

  /**
   * The objects and the record of a deleting work are gone: take off `WORK_FINALIZER`, if it is there, and tell the hub
   * in the way that it expects. Over CloudEvents that is the `Deleted` condition. It is repeated after a rejection, and
   * may be repeated while `get` still gives the work.
   */
  finishDeletion(work: ManifestWork, options: CallOptions): Promise<void>;

  /**
   * Whether it is certain that the hub has no work of this name. Only then does its record start on, or finish, the way
   * to eviction. A broker's silence or a hub that cannot be reached proves nothing: give false, or reject.
   */
  provesAbsent(name: string, options: CallOptions): Promise<boolean>;

  /** Ends the feed and closes every connection. It is safe to call this again. */
  stop(): Promise<void>;
}

/** Rejects for a bad config file. It does not wait for the hub, which may be down. */
export type CreateDriver = (options: DriverOptions) => Promise<WorkDriver>;

/** The hub hash of a hub's server URL, or of a broker's `host:port`, as written in the config file. */
export function hubHashOf(address: string): string {
  return createHash("sha256").update(address).digest("hex");
}
