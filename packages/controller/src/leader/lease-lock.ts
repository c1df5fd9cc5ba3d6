import { hasCode, type Client, type Kind, type KubeObject, type Resource } from "@kubeloom/client";

export interface LeaseObject extends KubeObject {
  readonly spec?: {
    readonly holderIdentity?: string | undefined;
    readonly leaseDurationSeconds?: number;
    readonly acquireTime?: string | undefined;
    readonly renewTime?: string;
    readonly leaseTransitions?: number | undefined;
  };
}

export const LEASE: Kind<LeaseObject> = {
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  resource: "leases",
  namespaced: true,
};

/** The server insists on six fractional digits. */
function microTime(): string {
  return new Date().toISOString().replace("Z", "000Z");
}

/** One candidate's reads and writes of a Lease. Every write carries the version read, so only one contender wins. */
export class LeaseLock {
  /** Hears of each renewal that needed a read first. */
  onSlowRenewal: (() => void) | undefined;
  /** Whether a claim was ever sent. One whose answer we missed may have gone through. */
  mayHold = false;
  readonly #leases: Resource<LeaseObject>;
  readonly #metadata: { readonly namespace: string; readonly name: string };
  readonly #identity: string;
  readonly #durationSeconds: number;
  #lease: LeaseObject | undefined;
  /** When the record was last seen to change. The times in it come from another clock, and are never used. */
  #changedAt = 0;
  #mayUpdate = false;

  constructor(client: Client, metadata: { namespace: string; name: string }, identity: string, durationMs: number) {
    this.#leases = client.resource(LEASE);
    this.#metadata = metadata;
    this.#identity = identity;
    this.#durationSeconds = Math.ceil(durationMs / 1000);
  }

  /** Until the record that we last saw runs out. */
  get remainingMs(): number {
    const spec = this.#lease?.spec;
    return spec?.holderIdentity ? this.#changedAt + (spec.leaseDurationSeconds ?? 0) * 1000 - performance.now() : 0;
  }

  get #held(): boolean {
    return this.#lease?.spec?.holderIdentity === this.#identity;
  }

  async #read(signal: AbortSignal): Promise<LeaseObject | undefined> {
    const lease = await this.#leases.find(this.#metadata, { signal });
    if (lease) this.#observe(lease);
    return lease;
  }

  #observe(lease: LeaseObject): void {
    if (JSON.stringify(lease.spec) !== JSON.stringify(this.#lease?.spec)) this.#changedAt = performance.now();
    this.#lease = lease;
  }

  async #claim(lease: LeaseObject | undefined, signal: AbortSignal): Promise<void> {
    this.mayHold = true;
    const renewTime = microTime();
    const ours = { holderIdentity: this.#identity, leaseDurationSeconds: this.#durationSeconds, renewTime };
    if (!lease) {
      const spec = { ...ours, acquireTime: renewTime, leaseTransitions: 0 };
      return this.#observe(await this.#leases.create({ metadata: this.#metadata, spec }, { signal }));
    }
    const takeover = { acquireTime: renewTime, leaseTransitions: (lease.spec?.leaseTransitions ?? 0) + 1 };
    const spec = { ...lease.spec, ...ours, ...(!this.#held && takeover) };
    this.#observe(await this.#leases.update({ ...lease, spec }, { signal }));
  }

  /** A standby that could never take over should say so now, and not when it is needed. */
  async #checkRightToUpdate(lease: LeaseObject, signal: AbortSignal): Promise<void> {
    try {
      await this.#leases.update(lease, { dryRun: true, signal });
    } catch (error) {
      if (hasCode(error, "FORBIDDEN")) throw error;
    }
    this.#mayUpdate = true;
  }

  /** Takes the lease if it is free, or renews it if it is ours. False if another holds it. */
  async tryHold(signal: AbortSignal): Promise<boolean> {
    try {
      if (this.#held) return await this.#claim(this.#lease, signal).then(() => true);
    } catch {
      this.onSlowRenewal?.();
    }
    const lease = await this.#read(signal);
    // A lease that was deleted under its holder still binds us until it would have run out.
    if (!this.#held && this.remainingMs > 0) {
      if (lease && !this.#mayUpdate) await this.#checkRightToUpdate(lease, signal);
      return false;
    }
    try {
      await this.#claim(lease, signal);
      return true;
    } catch (error) {
      if (this.#held || !hasCode(error, "CONFLICT", "ALREADY_EXISTS")) throw error;
      return false;
    }
  }

  async release(signal: AbortSignal): Promise<void> {
    const lease = await this.#read(signal);
    if (!lease || !this.#held) return;
    const spec = { ...lease.spec, holderIdentity: "", leaseDurationSeconds: 1, renewTime: microTime() };
    await this.#leases.update({ ...lease, spec }, { signal });
  }
}
