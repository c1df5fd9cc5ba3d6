export type * from "./cache.ts";
export { createInformer } from "./create-informer.ts";
export { Informer, type InformerOptions, type UntilOptions } from "./informer.ts";
export { listWatch } from "./list-watch/list-watch.ts";
export type { ListWatchOptions, ListWatchTuning, Selection } from "./list-watch/options.ts";
export type { InformerLease } from "./pool/lease.ts";
export { InformerPool } from "./pool/pool.ts";
export type { KindSettings, LeaseOptions, PooledInformer, PoolOptions, ReadOptions } from "./pool/pool.ts";
export type { Change, Source, SourceContext } from "./source.ts";
