import type { JsonObject } from "@kubeloom/client/internal";
import { share } from "../json/share.ts";
import { maskOf, selectedPaths, type Mask } from "../select/mask.ts";
import type { ListWatchTuning, Trimming } from "./options.ts";

/** How a source's objects differ from what is on the wire, in whichever encoding. */
export class Shape {
  /** For the items of built-in lists, which name neither. */
  kind: string | undefined;
  apiVersion: string | undefined;
  readonly mask: Mask | undefined;
  /** What marks an object as partial, if it is. Frozen. */
  marker: JsonObject | undefined;
  readonly #dropsManagedFields: boolean;

  constructor({ select, managedFields }: Trimming & Pick<ListWatchTuning, "managedFields">) {
    if (![undefined, "keep", "drop"].includes(managedFields))
      throw new TypeError(`managedFields must be "keep" or "drop", not ${JSON.stringify(managedFields)}.`);
    const paths = select === undefined ? undefined : selectedPaths(select);
    this.#dropsManagedFields = managedFields === "drop";
    this.mask = maskOf(paths, this.#dropsManagedFields);
    this.marker = paths && share({ select: paths });
  }

  /** The same for shapes that do the same. */
  get id(): string {
    return JSON.stringify([this.#dropsManagedFields, this.marker]);
  }

  /** Names the real type of objects that are metadata only, which the wire does not. */
  setRealType(apiVersion: string, kind: string): void {
    this.marker = share({ apiVersion, kind, ...this.marker });
  }
}
