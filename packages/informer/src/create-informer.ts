import type { Client, Kind, KubeObject, Unstructured } from "@kubeloom/client";
import { checkQuery } from "@kubeloom/indexer/internal";
import { Informer, type InformerOptions } from "./informer.ts";
import { listWatch } from "./list-watch/list-watch.ts";
import { TUNING_OPTIONS, type ListWatchOptions } from "./list-watch/options.ts";
import type { Selected, SelectOption } from "./select/types.ts";

const INFORMER_OPTIONS = ["select", "key", "transform", "indexes", "resyncMs", "onError"];

/** A live, indexed copy of one resource's objects. It starts at once. */
export function createInformer<
  In extends KubeObject = Unstructured,
  I extends string = never,
  T extends KubeObject = In,
>(
  client: Client,
  type: Kind<In>,
  options?: ListWatchOptions & InformerOptions<In, T, I> & { readonly select?: undefined },
): Informer<T, I, In>;
/** A live, indexed copy of some fields of one resource's objects. It starts at once. */
export function createInformer<
  In extends KubeObject = Unstructured,
  Path extends string = never,
  I extends string = never,
  T extends KubeObject = Selected<In, Path>,
>(
  client: Client,
  type: Kind<In>,
  options: ListWatchOptions & SelectOption<In, Path> & InformerOptions<Selected<NoInfer<In>, NoInfer<Path>>, T, I>,
): Informer<T, I, Selected<In, Path>>;
export function createInformer(
  client: Client,
  type: Kind<KubeObject>,
  options: ListWatchOptions & InformerOptions<KubeObject, KubeObject, string> = {},
): Informer<KubeObject, string> {
  checkQuery(options, [...INFORMER_OPTIONS, ...TUNING_OPTIONS]);
  return new Informer(listWatch(client, type, options), options);
}
