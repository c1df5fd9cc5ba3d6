import type { KubeObject, ResourceName } from "@kubeloom/client";
import { checkResourceName, describeKind } from "@kubeloom/client/internal";
import { matcher, type IndexFunction, type Query } from "@kubeloom/indexer";
import type { Form } from "./reader.ts";
import { checkQueryFits } from "./select/selected.ts";

/** Its function is its identity, and its name is for messages. A cache builds it when it is first asked by it. */
export interface Index {
  readonly name: string;
  readonly valuesOf: IndexFunction<KubeObject>;
}

/** Names one kind in one form, for maps and for messages. */
export function describeForm(type: ResourceName, { metadataOnly }: Form = {}): string {
  return metadataOnly ? `${describeKind(type)} (metadata only)` : describeKind(type);
}

/** The indexes that one owner knows by name. */
export class NamedIndexes {
  readonly #byName = new Map<string, Index>();
  readonly #describeOwner: () => string;

  constructor(describeOwner: () => string) {
    this.#describeOwner = describeOwner;
  }

  /** Undefined for a repeat. */
  add<T>(name: string, valuesOf: IndexFunction<T>): Index | undefined {
    if (typeof valuesOf !== "function") throw new TypeError(`Index "${name}" needs a function that gives its values.`);
    const known = this.#byName.get(name);
    if (known?.valuesOf === valuesOf) return undefined;
    if (known) {
      throw new Error(
        `${this.#describeOwner()} has another index called "${name}" already. To add one twice, pass the same function.`,
      );
    }
    const index = { name, valuesOf: valuesOf as IndexFunction<KubeObject> };
    this.#byName.set(name, index);
    return index;
  }

  get(name: string): Index {
    const index = this.#byName.get(name);
    if (!index) throw new Error(`${this.#describeOwner()} has no index called "${name}". Call addIndex() first.`);
    return index;
  }

  delete(name: string): void {
    this.#byName.delete(name);
  }

  all(): Iterable<Index> {
    return this.#byName.values();
  }
}

/** A reader's indexes, for each kind and form. */
export class KindIndexes {
  readonly #byKind = new Map<string, NamedIndexes>();

  of(type: ResourceName, form: Form | undefined): NamedIndexes {
    const id = describeForm(type, form);
    let indexes = this.#byKind.get(id);
    if (!indexes) {
      checkResourceName(type);
      indexes = new NamedIndexes(() => id);
      this.#byKind.set(id, indexes);
    }
    return indexes;
  }
}

/** The objects that match a query. One that has no namespace is cluster-scoped, and so ignores the query's. */
export function matching(objects: KubeObject[], { namespace, labelSelector, fieldSelector }: Query): KubeObject[] {
  if (!namespace && !labelSelector && !fieldSelector) return objects;
  checkQueryFits(objects[0], { labelSelector, fieldSelector });
  const selects = matcher({ labelSelector, fieldSelector });
  const isInScope = ({ metadata }: KubeObject): boolean =>
    !namespace || (metadata?.namespace ?? namespace) === namespace;
  return objects.filter((object) => isInScope(object) && selects(object));
}

/** An index function that cannot throw. An object that the real one fails on is reported, and left out of the index. */
export function guarded({ name, valuesOf }: Index, report: (error: Error) => void): IndexFunction<KubeObject> {
  return (object) => {
    try {
      const values = valuesOf(object);
      if (Array.isArray(values)) return values as readonly string[];
      throw new TypeError("An index function must return an array.");
    } catch (cause) {
      report(new Error(`The function of index "${name}" failed on "${object.metadata?.name}".`, { cause }));
      return [];
    }
  };
}
