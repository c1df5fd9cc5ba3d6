import { fieldReader, parseFieldSelector, type FieldSelector } from "./field-selector.ts";
import type { Indexable } from "./keys.ts";
import { labelValue, meetsLabelRequirement, parseLabelSelector, type LabelSelector } from "./label-selector.ts";

export interface Query {
  readonly namespace?: string | undefined;
  readonly labelSelector?: LabelSelector | undefined;
  /** Any path through objects to a string, number or boolean, not only those that a server can select by. */
  readonly fieldSelector?: FieldSelector | undefined;
}

/** One condition of a query. */
export interface Term {
  /** Terms with the same id read the same value, and so share an index. */
  readonly id: string;
  readonly read: (object: Indexable) => string | undefined;
  /** The only values that pass, where they can be listed. */
  readonly values: readonly string[] | undefined;
  readonly accepts: (value: string | undefined) => boolean;
}

const QUERY_FIELDS = ["namespace", "labelSelector", "fieldSelector", "metadataOnly"];
/** What a job's context holds, which is often passed on whole for its signal. */
const CONTEXT_FIELDS = ["signal", "failures", "priority"];

/** Throws unless this is an object of known options. A misspelt one would quietly widen a read or a write. */
export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null || Symbol.iterator in options) {
    const given = Array.isArray(options) ? "an array" : `a value of type ${typeof options}`;
    throw new TypeError(`Expected options such as { ${known.slice(0, 2).join(", ")} }, not ${given}.`);
  }
  for (const name in options) {
    if (known.includes(name) || CONTEXT_FIELDS.includes(name)) continue;
    throw new TypeError(`There is no option "${name}". The options are ${known.join(", ")}.`);
  }
}

/** Throws unless this is a namespace's name. A server answers a list in any other with no objects, and no error. */
export function checkNamespace(namespace: string): void {
  if (typeof namespace === "string" && /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(namespace)) return;
  throw new TypeError(
    `${JSON.stringify(namespace)} is not a valid namespace. Give one name, of lower-case letters, digits and "-".`,
  );
}

/** Throws for an argument that would otherwise select everything, or nothing. `others` names further known options. */
export function checkQuery(query: Query, others?: readonly string[]): void {
  checkOptions(query, others ? [...QUERY_FIELDS, ...others] : QUERY_FIELDS);
  if (query.namespace) checkNamespace(query.namespace);
}

export function termsOf(query: Query): Term[] {
  checkQuery(query);
  const { namespace, labelSelector, fieldSelector } = query;
  const terms: Term[] = [];
  if (namespace) {
    const read = (object: Indexable): string | undefined => object.metadata?.namespace;
    terms.push({ id: "namespace", read, values: [namespace], accepts: (value) => value === namespace });
  }
  for (const requirement of labelSelector ? parseLabelSelector(labelSelector) : []) {
    terms.push({
      id: `label:${requirement.key}`,
      read: (object) => labelValue(object.metadata?.labels, requirement.key),
      values: requirement.operator === "In" ? requirement.values : undefined,
      accepts: (value) => meetsLabelRequirement(value, requirement),
    });
  }
  for (const requirement of fieldSelector ? parseFieldSelector(fieldSelector) : []) {
    const { field, value: wanted, negated } = requirement;
    terms.push({
      id: `field:${field}`,
      read: fieldReader(requirement),
      values: negated ? undefined : [wanted],
      accepts: (value = "") => (negated ? value !== wanted : value === wanted),
    });
  }
  return terms;
}

export function passes(object: Indexable, terms: readonly Term[]): boolean {
  for (const term of terms) if (!term.accepts(term.read(object))) return false;
  return true;
}

/** Parses a query once, to test many objects. Throws a SelectorError for a bad selector. */
export function matcher(query: Query): (object: Indexable) => boolean {
  const terms = termsOf(query);
  return (object) => passes(object, terms);
}
