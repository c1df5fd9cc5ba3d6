import { clusterOf, toRow, type Row } from "./row.ts";

export type Compare = (a: Row, b: Row) => number;

function compareText(a = "", b = ""): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

const cluster: Compare = (a, b) => compareText(clusterOf(a), clusterOf(b));
const namespace: Compare = (a, b) => compareText(a.metadata.namespace, b.metadata.namespace);
const name: Compare = (a, b) => compareText(a.metadata.name, b.metadata.name);
const kind: Compare = (a, b) => compareText(a.kind, b.kind) || compareText(a.apiVersion, b.apiVersion);
const byCluster: Compare = (a, b) => cluster(a, b) || namespace(a, b) || name(a, b) || kind(a, b);

/** No two rows are equal in any of these, and an update never moves a row. So paging neither skips nor repeats one. */
export const ORDERS = {
  cluster: byCluster,
  namespace: (a, b) => namespace(a, b) || name(a, b) || byCluster(a, b),
  name: (a, b) => name(a, b) || byCluster(a, b),
  creationTimestamp: (a, b) =>
    compareText(a.metadata.creationTimestamp, b.metadata.creationTimestamp) || byCluster(a, b),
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

/** The first `count` rows in order, without sorting them all: whenever twice as many are kept, the later half goes. */
export function firstInOrder(rows: Iterable<Row>, compare: Compare, count: number): Row[] {
  const kept: Row[] = [];
  /** At least `count` rows are known to come no later than this one. */
  let cutoff: Row | undefined;
  for (const row of rows) {
    if (cutoff && compare(row, cutoff) > 0) continue;
    kept.push(row);
    if (kept.length < 2 * count) continue;
    kept.sort(compare);
    kept.length = count;
    cutoff = kept.at(-1);
  }
  return kept.sort(compare).slice(0, count);
}
