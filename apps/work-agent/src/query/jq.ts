import { isDeepStrictEqual } from "node:util";
import { fieldOf, isFields, type Fields } from "../json.ts";
import { Scanner } from "./scanner.ts";

/** A value, and where it is in the document if it comes from there. */
interface Place {
  readonly value: unknown;
  readonly parent?: unknown;
  readonly key?: string | number;
  readonly computed?: true;
}

type Query = (input: Place) => Place[];

const STRING = /^\s*("(?:\\[^(]|[^"\\])*")/;
const computed = (value: unknown): Place => ({ value, computed: true });
const truthy = ({ value }: Place): boolean => value !== null && value !== false;
const pipe =
  (first: Query, second: Query): Query =>
  (input) =>
    first(input).flatMap(second);

function text(value: unknown): string {
  if (typeof value === "string") return value;
  throw new Error("a string function was given another type");
}

const TESTS: Readonly<Record<string, (value: unknown, argument: unknown) => boolean>> = {
  startswith: (value, argument) => text(value).startsWith(text(argument)),
  endswith: (value, argument) => text(value).endsWith(text(argument)),
  contains: (value, argument) => text(value).includes(text(argument)),
  test: (value, argument) => new RegExp(text(argument), "u").test(text(value)),
  has: (value, argument) => fieldOf(value, text(argument)) !== undefined,
};

function compare(a: unknown, operator: string, b: unknown): boolean {
  if (operator === "==" || operator === "!=") return isDeepStrictEqual(a, b) === (operator === "==");
  if (a === b) return operator.endsWith("=");
  const rank = (value: unknown): number =>
    value === null ? -1 : ["boolean", "number", "string", "object"].indexOf(typeof value);
  if (rank(a) === 3 && rank(b) === 3) throw new Error("ordering arrays or objects is not supported");
  const less = rank(a) === rank(b) ? (a as number) < (b as number) : rank(a) < rank(b);
  return less === operator.startsWith("<");
}

function index(key: string | number): Query {
  return ({ value: parent }) => {
    if (parent === null) return [{ value: null }];
    if (typeof key === "string" && isFields(parent)) return [{ value: fieldOf(parent, key) ?? null, parent, key }];
    if (typeof key === "string" || !Array.isArray(parent)) throw new Error(`cannot index this value with "${key}"`);
    return [{ value: (parent as unknown[]).at(key) ?? null, parent, key: key < 0 ? key + parent.length : key }];
  };
}

const iterate: Query = ({ value: parent }) => {
  if (typeof parent !== "object" || parent === null)
    throw new Error("cannot iterate over a value that is not a list or object");
  return Object.entries(parent as Fields).map(([key, value]) => ({ value, parent, key }));
};

function optional(query: Query): Query {
  return (input) => {
    try {
      return query(input);
    } catch {
      return [];
    }
  };
}

/** The part of jq that picks fields. What lies outside it is an error. */
class Parser extends Scanner {
  unsupported(): never {
    throw new Error(`invalid or unsupported jq at ${this.rest.trim() ? `"${this.rest.trim()}"` : "the end"}`);
  }

  /** Operands joined by an operator, from the left. */
  #chain(operand: () => Query, operator: RegExp, join: (left: Query, right: Query, sign: string) => Query): Query {
    let query = operand();
    for (let sign; (sign = this.take(operator));) query = join(query, operand(), sign[0].trim());
    return query;
  }

  expression(): Query {
    const logic =
      (left: Query, right: Query, word: string): Query =>
      (input) =>
        left(input).flatMap((a) =>
          truthy(a) === (word === "or") ? computed(truthy(a)) : right(input).map((b) => computed(truthy(b))),
        );
    const comparison = (): Query =>
      this.#chain(
        () => this.#term(),
        /^\s*(?:[=!]=|[<>]=?)/,
        (left, right, sign) => (input) =>
          left(input).flatMap((a) => right(input).map((b) => computed(compare(a.value, sign, b.value)))),
      );
    const either = (): Query => this.#chain(() => this.#chain(comparison, /^\s*and\b/, logic), /^\s*or\b/, logic);
    const list = (): Query =>
      this.#chain(either, /^\s*,/, (left, right) => (input) => [...left(input), ...right(input)]);
    return this.#chain(list, /^\s*\|/, pipe);
  }

  #term(): Query {
    let query = this.#primary();
    for (let step; (step = this.#suffix());) query = pipe(query, this.take(/^\?/) ? optional(step) : step);
    return query;
  }

  #literal(): unknown {
    const match = this.take(STRING) ?? this.take(/^\s*(-?\d+(?:\.\d+)?|(?:true|false|null)\b)/);
    return match ? JSON.parse(match[1]!) : undefined;
  }

  #parenthesised(): Query {
    const query = this.expression();
    return this.take(/^\s*\)/) ? query : this.unsupported();
  }

  #primary(): Query {
    if (this.take(/^\s*(?=\.["[A-Za-z_])/) ?? this.take(/^\s*\.(?!\.)/)) return (input) => [input];
    if (this.take(/^\s*\(/)) return this.#parenthesised();
    if (this.take(/^\s*not\b/)) return (input) => [computed(!truthy(input))];
    const literal = this.#literal();
    if (literal !== undefined) return () => [computed(literal)];
    const name = this.take(/^\s*(select|startswith|endswith|contains|test|has)\s*\(/)?.[1] ?? this.unsupported();
    const argument = this.#parenthesised();
    if (name === "select")
      return (input) =>
        argument(input)
          .filter(truthy)
          .map(() => input);
    return (input) => argument(input).map(({ value }) => computed(TESTS[name]!(input.value, value)));
  }

  #suffix(): Query | undefined {
    const name = this.take(/^\.([A-Za-z_]\w*)/)?.[1];
    if (name) return index(name);
    if (this.take(/^\.(?=")/)) return index(text(this.#literal()));
    if (!this.take(/^\.?\[/)) return undefined;
    const key = this.#literal();
    if (!this.take(/^\s*]/)) this.unsupported();
    if (key === undefined) return iterate;
    return typeof key === "string" || Number.isInteger(key) ? index(key as string | number) : this.unsupported();
  }
}

/** jq's `del(expression)`, in place. */
export function jqDelete(document: Fields, expression: string): void {
  const parser = new Parser(expression);
  const query = parser.expression();
  if (parser.rest.trim()) parser.unsupported();
  const places = query({ value: document });
  if (places.some((place) => place.computed || place.value === document))
    throw new Error("the expression does not name fields of the object");
  for (const [parent, found] of Map.groupBy(places, (place) => place.parent)) {
    const keys = new Set(found.map(({ key }) => String(key)));
    if (isFields(parent)) for (const key of keys) delete parent[key];
    else if (Array.isArray(parent))
      for (let at = parent.length - 1; at >= 0; at--) if (keys.has(String(at))) parent.splice(at, 1);
  }
}
