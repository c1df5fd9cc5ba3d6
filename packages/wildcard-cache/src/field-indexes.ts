import type { KubeObject, ResourceName } from "@kubeloom/client";
import { checkResourceName } from "@kubeloom/client/internal";
import type { IndexFunction } from "@kubeloom/indexer";
import { describeForm, type Form } from "./options.ts";

export interface FieldIndex {
  readonly type: ResourceName;
  readonly form: Form;
  readonly name: string;
  readonly valuesOf: IndexFunction<KubeObject>;
}

/** The field indexes that have been declared, whether or not their informers run yet. */
export class FieldIndexes {
  readonly #byKind = new Map<string, Map<string, FieldIndex>>();

  /** False for a repeat, as comes from set-up code that runs once for each cluster. */
  add(index: FieldIndex): boolean {
    const { type, form, name, valuesOf } = index;
    checkResourceName(type);
    if (typeof valuesOf !== "function") throw new TypeError(`Index "${name}" needs a function that gives its values.`);
    const id = describeForm(type, form);
    const declared = this.#byKind.get(id) ?? new Map<string, FieldIndex>();
    const first = declared.get(name);
    // Each run of that code makes a new closure, so only the source text can tell a repeat from a clash.
    if (first && String(first.valuesOf) !== String(valuesOf))
      throw new Error(`${id} has another index called "${name}" already.`);
    if (!first) this.#byKind.set(id, declared.set(name, index));
    return !first;
  }

  check(type: ResourceName, form: Form, name: string): void {
    const id = describeForm(type, form);
    if (!this.#byKind.get(id)?.has(name))
      throw new Error(`${id} has no index called "${name}". Call addIndex() first.`);
  }

  of(type: ResourceName, form: Form): Iterable<FieldIndex> {
    return this.#byKind.get(describeForm(type, form))?.values() ?? [];
  }

  all(): FieldIndex[] {
    return [...this.#byKind.values()].flatMap((declared) => [...declared.values()]);
  }
}
