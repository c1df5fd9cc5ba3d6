import { matcher, type Query } from "@kubeloom/indexer";
import { clusterOf, type Row } from "./row.ts";

export interface Filter extends Query {
  readonly clusters?: ReadonlySet<string> | undefined;
  readonly name?: string | undefined;
  /** Part of the name, in any case. */
  readonly nameContains?: string | undefined;
}

/** Throws a SelectorError for a bad selector. */
export function rowMatcher(filter: Filter): (row: Row) => boolean {
  const { clusters, name, nameContains, ...query } = filter;
  const part = nameContains?.toLowerCase();
  const selected = matcher(query);
  return (row) =>
    (!part || row.metadata.name.toLowerCase().includes(part)) &&
    (name === undefined || row.metadata.name === name) &&
    (!clusters || clusters.has(clusterOf(row))) &&
    selected(row);
}
