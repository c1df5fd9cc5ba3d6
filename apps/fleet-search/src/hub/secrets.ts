import type { InformerLease, InformerPool } from "@kubeloom/informer";
import { SECRET, type Secret } from "../redact.ts";
import type { SecretRef } from "./types.ts";

/** A watch on one Secret of the hub. No other Secret is read, so rights to those that are named are enough. */
export class SecretWatch {
  readonly key: string;
  readonly #cache: InformerLease<Secret>;

  static keyOf(ref: SecretRef | undefined): string | undefined {
    return ref?.namespace && ref.name ? `${ref.namespace}/${ref.name}` : undefined;
  }

  constructor(pool: InformerPool, key: string, onChange: () => void) {
    const [, namespace, name] = /^([a-z0-9-]+)\/([a-z0-9.-]+)$/.exec(key) ?? [];
    if (!name) throw new Error(`"${key}" is not a valid name for a Secret.`);
    this.key = key;
    this.#cache = pool.lease(SECRET, { namespace, fieldSelector: `metadata.name=${name}` });
    this.#cache.subscribe(onChange);
    this.#cache.onStatus(onChange);
  }

  /** Whether the hub has yet to answer. */
  get pending(): boolean {
    return !this.#cache.synced && !this.#cache.status.error;
  }

  /** Undefined if it does not exist. Throws if it cannot be read. */
  get secret(): Secret | undefined {
    if (this.#cache.synced) return this.#cache.get(this.key);
    throw this.#cache.status.error ?? new Error(`Waiting for Secret ${this.key}.`);
  }

  release(): void {
    this.#cache.release();
  }
}
