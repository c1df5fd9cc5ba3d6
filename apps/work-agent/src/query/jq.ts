import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject } from "@kubeloom/client/internal";
import { deleteField, fieldOf } from "../json.ts";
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

function pipe(first: Query, second: Query): Query {
  return (input) => first(input).flatMap(second);
}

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

/** jq orders values of different types like this. Arrays and objects both count as "object". */
const TYPE_ORDER = ["null", "boolean", "number", "string", "object"];

/** Below 0 if `a` comes first, and above 0 if `b` does. */
function order(a: unknown, b: unknown): number {
  if (a === b) return 0;
  const typeOfA = a === null ? "null" : typeof a;
  const typeOfB = b === null ? "null" : typeof b;
  if (typeOfA !== typeOfB) return TYPE_ORDER.indexOf(typeOfA) - TYPE_ORDER.indexOf(typeOfB);
  if (typeOfA === "object") throw new Error("ordering arrays or objects is not supported");
  return (a as number) < (b as number) ? -1 : 1;
}

const COMPARISONS: Readonly<Record<string, (a: unknown, b: unknown) => boolean>> = {
  "==": (a, b) => isDeepStrictEqual(a, b),
  "!=": (a, b) => !isDeepStrictEqual(a, b),
  "<": (a, b) => order(a, b) < 0,
  "<=": (a, b) => order(a, b) <= 0,
  ">": (a, b) => order(a, b) > 0,
  ">=": (a, b) => order(a, b) >= 0,
};

function comparison(left: Query, right: Query, operator: string): Query {
  const holds = COMPARISONS[operator]!;
  return (input) => left(input).flatMap((a) => right(input).map((b) => computed(holds(a.value, b.value))));
}

function truthOf(query: Query, input: Place): Place[] {
  return query(input).map((place) => computed(truthy(place)));
}

function and(left: Query, right: Query): Query {
  return (input) => left(input).flatMap((a) => (truthy(a) ? truthOf(right, input) : [computed(false)]));
}

function or(left: Query, right: Query): Query {
  return (input) => left(input).flatMap((a) => (truthy(a) ? [computed(true)] : truthOf(right, input)));
}

function concatenation(left: Query, right: Query): Query {
  return (input) => [...left(input), ...right(input)];
}

/** The binary operators, from the one that binds loosest to the one that binds tightest. */
const OPERATORS: readonly { pattern: RegExp; join: (left: Query, right: Query, operator: string) => Query }[] = [
  { pattern: /^\s*\|/, join: pipe },
  { pattern: /^\s*,/, join: concatenation },
  { pattern: /^\s*or\b/, join: or },
  { pattern: /^\s*and\b/, join: and },
  { pattern: /^\s*(?:[=!]=|[<>]=?)/, join: comparison },
];

function index(key: string | number): Query {
  return ({ value: parent }) => {
    if (parent === null) return [{ value: null }];
    if (typeof key === "string" && isObject(parent)) return [{ value: fieldOf(parent, key) ?? null, parent, key }];
    if (typeof key === "string" || !Array.isArray(parent)) throw new Error(`cannot index this value with "${key}"`);
    return [{ value: (parent as unknown[]).at(key) ?? null, parent, key: key < 0 ? key + parent.length : key }];
  };
}

const iterate: Query = ({ value: parent }) => {
  if (typeof parent !== "object" || parent === null)
    throw new Error("cannot iterate over a value that is not a list or object");
  return Object.entries(parent as JsonObject).map(([key, value]) => ({ value, parent, key }));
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

  /** Operands joined from the left by the operator at this level of `OPERATORS`. */
  expression(level = 0): Query {
    const operator = OPERATORS[level];
    if (!operator) return this.#term();
    let query = this.expression(level + 1);
    for (;;) {
      const match = this.take(operator.pattern);
      if (!match) return query;
      query = operator.join(query, this.expression(level + 1), match[0].trim());
    }
  }

  #term(): Query {
    let query = this.#primary();
    for (;;) {
      const step = this.#suffix();
      if (!step) return query;
      query = pipe(query, this.take(/^\?/) ? optional(step) : step);
    }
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
    // A path such as `.a` starts from the input, and leaves its dot for `#suffix`. A dot by itself is the input.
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
export function jqDelete(document: JsonObject, expression: string): void {
  const parser = new Parser(expression);
  const query = parser.expression();
  if (parser.rest.trim()) parser.unsupported();
  const places = query({ value: document });
  if (places.some((place) => place.computed || place.value === document))
    throw new Error("the expression does not name fields of the object");
  for (const [parent, found] of Map.groupBy(places, (place) => place.parent)) {
    const keys = new Set(found.map(({ key }) => String(key)));
    if (Array.isArray(parent)) {
      // From the end, so that the indexes still to come stay right.
      for (let at = parent.length - 1; at >= 0; at--) {
        if (keys.has(String(at))) parent.splice(at, 1);
      }
    } else {
      for (const key of keys) deleteField(parent, key);
    }
  }
}
