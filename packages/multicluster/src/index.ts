export { loadContexts, type ContextOptions } from "./contexts.ts";
export { MultiCluster } from "./multi-cluster.ts";
export type * from "./provider.ts";
export type * from "./types.ts";
