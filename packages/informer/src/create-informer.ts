import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import { checkQuery } from "@kubeloom/indexer/internal";
import { Informer, type InformerOptions } from "./informer.ts";
import { listWatch } from "./list-watch/list-watch.ts";
import { TUNING_OPTIONS, type ListWatchOptions } from "./list-watch/options.ts";

const INFORMER_OPTIONS = ["key", "transform", "indexes", "resyncMs", "onError"];

/** A live, indexed copy of one resource's objects. It starts at once. */
export function createInformer<
  In extends KubeObject = Unstructured,
  I extends string = never,
  T extends KubeObject = In,
>(client: Client, type: Kind<In>, options: ListWatchOptions & InformerOptions<In, T, I> = {}): Informer<T, I, In> {
  checkQuery(options, [...INFORMER_OPTIONS, ...TUNING_OPTIONS]);
  return new Informer(listWatch(client, type, options), options);
}
