export type { FieldSelector } from "./field-selector.ts";
export { Indexer, type IndexerOptions } from "./indexer.ts";
export { joinClusterKey, joinKey, objectKey, splitClusterKey, splitKey } from "./keys.ts";
export type { Indexable, ObjectName } from "./keys.ts";
export type { LabelSelector } from "./label-selector.ts";
export { matcher, type Query } from "./query.ts";
export type { IndexFunction } from "./secondary-index.ts";
export { SelectorError } from "./selector-error.ts";
