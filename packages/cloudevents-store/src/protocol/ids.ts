import { createHash } from "node:crypto";
import { invalid } from "../shape.ts";

const OID_NAMESPACE = Buffer.from("6ba7b8129dad11d180b400c04fd430c8", "hex");

/** The version 5 UUID that upstream's sources give a resource. `resource` is `plural.group`. */
export function resourceId(source: string, resource: string, cluster: string, name: string): string {
  const bytes = createHash("sha1").update(OID_NAMESPACE).update(`${source}-${resource}-${cluster}-${name}`).digest();
  bytes[6] = (bytes[6]! & 0x0f) | 0x50;
  bytes[8] = (bytes[8]! & 0x3f) | 0x80;
  return bytes.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

const SNOWFLAKE_EPOCH = 1_288_834_974_657;
const MAX_SKEW_MS = 86_400_000;
const NODE_BITS = 0x3ffn << 12n;
const OUR_NODE = 1n << 12n;
let [lastMs, counter] = [0, 0];

/** A Snowflake id from node 1. Those of one process always rise, even if its clock steps back. */
export function nextSequenceId(): string {
  const now = Date.now();
  if (now > lastMs) [lastMs, counter] = [now, 0];
  else if (++counter > 0xfff) [lastMs, counter] = [lastMs + 1, 0];
  return String((BigInt(lastMs - SNOWFLAKE_EPOCH) << 22n) | OUR_NODE | BigInt(counter));
}

/** Above 0 if `id` is the later, or the first. Throws if it is no id, or is from another node and so has no order. */
export function compareSequenceIds(id: string, stored: string | undefined): number {
  if (!/^\d{1,19}$/.test(id) || BigInt(id) >= 2n ** 63n)
    throw invalid("The attribute sequenceid", "must be a Snowflake id");
  if (stored === undefined) return 1;
  const [ours, theirs] = [BigInt(stored), BigInt(id)];
  if ((ours ^ theirs) & NODE_BITS) throw invalid("The attribute sequenceid", "is from another node than the last one");
  // An id from a clock that was once far ahead would otherwise shut out every later status.
  const horizon = BigInt(Date.now() + MAX_SKEW_MS - SNOWFLAKE_EPOCH) << 22n;
  return ours > horizon && theirs <= horizon ? 1 : Number(theirs - ours);
}
