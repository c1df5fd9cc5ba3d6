import { createHash } from "node:crypto";
import { invalid } from "../shape.ts";

const OID_NAMESPACE = Buffer.from("6ba7b8129dad11d180b400c04fd430c8", "hex");

/** The version 5 UUID that upstream's sources give a resource. `resource` is `plural.group`. */
export function resourceId(source: string, resource: string, cluster: string, name: string): string {
  const bytes = createHash("sha1").update(OID_NAMESPACE).update(`${source}-${resource}-${cluster}-${name}`).digest();
  // The bits that mark a UUID's version and variant.
  bytes[6] = (bytes[6]! & 0x0f) | 0x50;
  bytes[8] = (bytes[8]! & 0x3f) | 0x80;
  return bytes.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

// From its highest bits down, a Snowflake id has the milliseconds since this epoch, a node in 10 bits and a counter in 12.
const SNOWFLAKE_EPOCH = 1_288_834_974_657;
const NODE_BITS = 0x3ffn << 12n;
const OUR_NODE = 1n << 12n;
const MAX_COUNTER = 0xfff;
const MAX_SKEW_MS = 86_400_000;

let lastMs = 0;
let counter = 0;

function timeBits(ms: number): bigint {
  return BigInt(ms - SNOWFLAKE_EPOCH) << 22n;
}

/** A Snowflake id from node 1. Those of one process always rise, even if its clock steps back. */
export function nextSequenceId(): string {
  const now = Date.now();
  if (now > lastMs) {
    lastMs = now;
    counter = 0;
  } else if (counter < MAX_COUNTER) {
    counter++;
  } else {
    lastMs++;
    counter = 0;
  }
  return String(timeBits(lastMs) | OUR_NODE | BigInt(counter));
}

/**
 * Above 0 if `id` is later than `stored`, or nothing is stored. Throws if it is no id, or is from another node and so has
 * no order.
 */
export function compareSequenceIds(id: string, stored: string | undefined): number {
  if (!/^\d{1,19}$/.test(id) || BigInt(id) >= 2n ** 63n)
    throw invalid("The attribute sequenceid", "must be a Snowflake id");
  if (stored === undefined) return 1;
  const known = BigInt(stored);
  const received = BigInt(id);
  if ((known & NODE_BITS) !== (received & NODE_BITS))
    throw invalid("The attribute sequenceid", "is from another node than the last one");
  // An id from a clock that was once far ahead would otherwise shut out every later status.
  const latestPlausible = timeBits(Date.now() + MAX_SKEW_MS);
  if (known > latestPlausible && received <= latestPlausible) return 1;
  return Number(received - known);
}
