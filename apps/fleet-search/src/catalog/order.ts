import { clusterOf, toRow, type Row } from "./row.ts";

export type Compare = (a: Row, b: Row) => number;

function text(a = "", b = ""): number {
  return a === b ? 0 : a < b ? -1 : 1;
}

const cluster: Compare = (a, b) => text(clusterOf(a), clusterOf(b));
const namespace: Compare = (a, b) => text(a.metadata.namespace, b.metadata.namespace);
const name: Compare = (a, b) => text(a.metadata.name, b.metadata.name);
const kind: Compare = (a, b) => text(a.kind, b.kind) || text(a.apiVersion, b.apiVersion);
const byCluster: Compare = (a, b) => cluster(a, b) || namespace(a, b) || name(a, b) || kind(a, b);

/** Each is total, and reads only what an object never changes, so a page's end stays a fixed place. */
export const ORDERS = {
  cluster: byCluster,
  namespace: (a, b) => namespace(a, b) || name(a, b) || byCluster(a, b),
  name: (a, b) => name(a, b) || byCluster(a, b),
  creationTimestamp: (a, b) => text(a.metadata.creationTimestamp, b.metadata.creationTimestamp) || byCluster(a, b),
} satisfies Record<string, Compare>;

export interface Order {
  readonly by: keyof typeof ORDERS;
  readonly descending: boolean;
}

export function comparer({ by, descending }: Order): Compare {
  const compare = ORDERS[by];
  return descending ? (a, b) => compare(b, a) : compare;
}

/** A continue token: the order, and the place of a page's last row in it. It holds on every replica and never expires. */
export function encodePlace({ by, descending }: Order, row: Row): string {
  const { namespace = "", name, creationTimestamp = "" } = row.metadata;
  const place = [`${by} ${descending}`, clusterOf(row), row.apiVersion, row.kind, namespace, name, creationTimestamp];
  return Buffer.from(place.map(encodeURIComponent).join("/")).toString("base64url");
}

/** A stand-in for the row that a token was made of. Undefined if it is no token of this order. */
export function decodePlace({ by, descending }: Order, token: string): Row | undefined {
  try {
    const place = Buffer.from(token, "base64url").toString().split("/").map(decodeURIComponent);
    const [order, cluster = "", apiVersion, kind, namespace, name, creationTimestamp] = place;
    if (place.length !== 7 || order !== `${by} ${descending}`) return undefined;
    return toRow(cluster, { apiVersion, kind, metadata: { namespace, name, creationTimestamp } });
  } catch {
    return undefined;
  }
}

/** The first `count` rows in order, without sorting them all. */
export function firstInOrder(rows: Iterable<Row>, compare: Compare, count: number): Row[] {
  const kept: Row[] = [];
  let last: Row | undefined;
  for (const row of rows) {
    if (last && compare(row, last) > 0) continue;
    if (kept.push(row) < 2 * count) continue;
    kept.sort(compare).length = count;
    last = kept.at(-1);
  }
  return kept.sort(compare).slice(0, count);
}
