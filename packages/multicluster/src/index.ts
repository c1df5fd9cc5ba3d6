export type {
  ClusterChange,
  ClusterEvent,
  ClusterFailure,
  ClusterFeed,
  ClusterItem,
  ClusterProvider,
  ClusterResults,
  ClusterView,
} from "@kubeloom/informer";
export { loadContexts, type ContextOptions } from "./contexts.ts";
export { MultiCluster } from "./multi-cluster.ts";
export type * from "./types.ts";
