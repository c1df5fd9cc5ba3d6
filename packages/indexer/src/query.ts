import { acceptedValues, fieldValue, parseFieldSelector } from "./field-selector.ts";
import type { Indexable } from "./keys.ts";
import { labelValue, meetsLabelRequirement, parseLabelSelector, type LabelSelector } from "./label-selector.ts";

export interface Query {
  readonly namespace?: string | undefined;
  readonly labelSelector?: LabelSelector | undefined;
  /** Any path through objects to a string, number or boolean, not only those that a server can select by. */
  readonly fieldSelector?: string | undefined;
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

export function termsOf({ namespace, labelSelector, fieldSelector }: Query): Term[] {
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
    const values = acceptedValues(requirement);
    terms.push({
      id: `field:${requirement.field}`,
      read: (object) => fieldValue(object, requirement.path),
      values: requirement.negated ? undefined : values,
      accepts: (value) => values.includes(value ?? "") !== requirement.negated,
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
