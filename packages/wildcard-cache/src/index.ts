export { clusterOf } from "./keys.ts";
export type { ViewSubscribeOptions, WildcardCacheOptions } from "./options.ts";
export type { ShardFailure, WorkspaceProviderOptions, WorkspaceResults } from "./provider/options.ts";
export { WorkspaceProvider } from "./provider/provider.ts";
export type { WorkspaceView } from "./view.ts";
export { WildcardCache } from "./wildcard-cache.ts";
