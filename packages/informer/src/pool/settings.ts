import type { Editable, KubeObject, Unstructured } from "@kubeloom/client";
import { checkOptions } from "@kubeloom/indexer/internal";
import { TUNING_OPTIONS, type ListWatchTuning, type Trimming } from "../list-watch/options.ts";
import { selectedPaths } from "../select/mask.ts";

export interface KindSettings<T extends KubeObject = Unstructured> extends ListWatchTuning {
  readonly key?: ((object: T) => string) | undefined;
  readonly transform?: ((object: Editable<T>) => T) | undefined;
}

/** What `configure()` takes. Paths are those of one kind, so a whole pool has no `select`. */
export type OwnSettings = KindSettings<KubeObject> & Trimming;

export const KIND_SETTINGS = ["key", "transform", ...TUNING_OPTIONS] as const satisfies readonly (keyof KindSettings)[];

/** The settings among a component's wider options. */
export function kindSettingsIn(options: KindSettings): KindSettings {
  return Object.fromEntries(KIND_SETTINGS.filter((name) => name in options).map((name) => [name, options[name]]));
}

export function checkOwnSettings(settings: OwnSettings): void {
  checkOptions(settings, ["select", ...KIND_SETTINGS]);
  if (settings.select !== undefined) selectedPaths(settings.select);
}
