import type { InformerLease, InformerPool } from "@kubeloom/informer";
import { SECRET, type Secret } from "../redact.ts";
import type { SecretRef } from "./types.ts";

/** A watch on one Secret of the hub. No other Secret is read, so rights to those that are named are enough. */
export class SecretWatch {
  readonly key: string;
  readonly #lease: InformerLease<Secret>;

  static keyOf(ref: SecretRef | undefined): string | undefined {
    return ref?.namespace && ref.name ? `${ref.namespace}/${ref.name}` : undefined;
  }

  constructor(pool: InformerPool, key: string, onChange: () => void) {
    const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9.-]+)$/.exec(key) ?? [];
    if (!name) throw new Error(`"${key}" is not a valid name for a Secret.`);
    this.key = key;
    this.#lease = pool.lease(SECRET, { namespace, fieldSelector: `metadata.name=${name}` });
    this.#lease.subscribe(onChange);
    this.#lease.onStatus(onChange);
  }

  /** Whether the hub has yet to answer. */
  get pending(): boolean {
    return !this.#lease.synced && !this.#lease.status.error;
  }

  /** Undefined if it does not exist. Throws if it cannot be read. */
  get secret(): Secret | undefined {
    if (this.#lease.synced) return this.#lease.get(this.key);
    throw this.#lease.status.error ?? new Error(`Waiting for Secret ${this.key}.`);
  }

  release(): void {
    this.#lease.release();
  }
}
