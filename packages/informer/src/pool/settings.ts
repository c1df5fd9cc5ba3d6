import type { Editable, KubeObject, Unstructured } from "@kubeloom/client";
import { TUNING_OPTIONS, type ListWatchTuning } from "../list-watch/options.ts";

export interface KindSettings<T extends KubeObject = Unstructured> extends ListWatchTuning {
  readonly key?: ((object: T) => string) | undefined;
  readonly transform?: ((object: Editable<T>) => T) | undefined;
}

export const KIND_SETTINGS = ["key", "transform", ...TUNING_OPTIONS] as const satisfies readonly (keyof KindSettings)[];

/** The settings among a component's wider options. */
export function kindSettingsIn(options: KindSettings): KindSettings {
  return Object.fromEntries(KIND_SETTINGS.filter((name) => name in options).map((name) => [name, options[name]]));
}
