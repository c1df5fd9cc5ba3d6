import { SelectorError } from "./selector-error.ts";

/** A selector as kubectl takes it (`app=web,tier in (a,b),!canary`), or as it stands in a spec. Empty matches all. */
export type LabelSelector =
  | string
  | {
      readonly matchLabels?: Readonly<Record<string, string>>;
      readonly matchExpressions?: readonly {
        readonly key: string;
        readonly operator: string;
        readonly values?: readonly string[];
      }[];
    };

export interface LabelRequirement {
  readonly key: string;
  readonly operator: "In" | "NotIn" | "Exists" | "DoesNotExist" | "Gt" | "Lt";
  readonly values: readonly string[];
}

type Labels = Readonly<Record<string, string>> | undefined;
type Fail = (problem: string) => never;

const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const PREFIX = /^(?=.{1,253}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;
const INTEGER = /^[+-]?\d+$/;
const TOKEN = /[=!]=|[=!<>(),]|[^\s=!<>(),]+/g;
const SYMBOL = /^[=!<>(),]/;
const OPERATORS = new Map<string | undefined, LabelRequirement["operator"]>([
  ["=", "In"],
  ["==", "In"],
  ["in", "In"],
  ["!=", "NotIn"],
  ["notin", "NotIn"],
  [">", "Gt"],
  ["<", "Lt"],
]);

function fromText(text: string, fail: Fail): LabelRequirement[] {
  const tokens = text.match(TOKEN) ?? [];
  const requirements: LabelRequirement[] = [];
  let at = 0;
  const expected = (what: string): never =>
    fail(`expected ${what}, found ${at < tokens.length ? `"${tokens[at]}"` : "the end"}`);
  const take = (symbol: string): boolean => {
    if (tokens[at] !== symbol) return false;
    at++;
    return true;
  };
  const word = (): string => (SYMBOL.test(tokens[at] ?? ",") ? "" : (tokens[at++] as string));

  function valueSet(): string[] {
    if (!take("(")) expected('"("');
    const values = [word()];
    while (take(",")) values.push(word());
    return take(")") ? values : expected('"," or ")"');
  }

  if (tokens.length === 0) return [];
  do {
    const negated = take("!");
    const key = word() || expected("a label key");
    const symbol = tokens[at];
    if (negated || symbol === undefined || symbol === ",") {
      requirements.push({ key, operator: negated ? "DoesNotExist" : "Exists", values: [] });
    } else {
      const operator = OPERATORS.get(symbol) ?? expected("one of =, ==, !=, in, notin, > and <");
      at++;
      requirements.push({ key, operator, values: SYMBOL.test(symbol) ? [word()] : valueSet() });
    }
  } while (take(","));
  return at === tokens.length ? requirements : expected('","');
}

function fromObject(selector: Exclude<LabelSelector, string>, fail: Fail): LabelRequirement[] {
  const isRecord = (value: unknown): boolean => typeof value === "object" && !(Symbol.iterator in (value ?? {}));
  if (!isRecord(selector)) fail("it must be text, or { matchLabels, matchExpressions }");
  if (!isRecord(selector.matchLabels ?? {})) fail("matchLabels must be an object of values by label");
  // A bare label map would otherwise pass as an empty selector, and match everything.
  const stray = Object.keys(selector).find((field) => field !== "matchLabels" && field !== "matchExpressions");
  if (stray !== undefined) fail(`unknown field "${stray}"; put labels under matchLabels`);
  const requirements = Object.entries(selector.matchLabels ?? {}).map(([key, value]): LabelRequirement => ({
    key,
    operator: "In",
    values: [value],
  }));
  for (const { key, operator, values } of selector.matchExpressions ?? []) {
    if (operator === "In" || operator === "NotIn") {
      if (!values?.length) fail(`${operator} on "${key}" needs values`);
    } else if (operator === "Exists" || operator === "DoesNotExist") {
      if (values?.length) fail(`${operator} on "${key}" takes no values`);
    } else {
      fail(`"${operator}" is not one of In, NotIn, Exists and DoesNotExist`);
    }
    requirements.push({ key, operator, values: values ?? [] });
  }
  return requirements;
}

function isLabelKey(key: unknown): boolean {
  if (typeof key !== "string") return false;
  const slash = key.indexOf("/");
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || PREFIX.test(key.slice(0, slash)));
}

/** Throws a SelectorError for anything that the API server would refuse. */
export function parseLabelSelector(selector: LabelSelector): LabelRequirement[] {
  const fail: Fail = (problem) => {
    throw new SelectorError("label", selector, problem);
  };
  const requirements = typeof selector === "string" ? fromText(selector, fail) : fromObject(selector, fail);
  for (const { key, operator, values } of requirements) {
    if (!isLabelKey(key)) fail(`"${key}" is not a valid label key`);
    for (const value of values) {
      if (typeof value !== "string" || (value && !NAME.test(value))) fail(`"${value}" is not a valid label value`);
      if ((operator === "Gt" || operator === "Lt") && !INTEGER.test(value)) fail(`"${value}" is not an integer`);
    }
  }
  return requirements.map((each) => ({ ...each, values: [...new Set(each.values)].sort() }));
}

/** The selector as a query parameter. Selectors that differ only in order or form give the same text. */
export function formatLabelSelector(selector: LabelSelector): string {
  const terms = parseLabelSelector(selector).map(({ key, operator, values }) => {
    const joined = values.join(",");
    switch (operator) {
      case "In":
        return values.length === 1 ? `${key}=${joined}` : `${key} in (${joined})`;
      case "NotIn":
        return values.length === 1 ? `${key}!=${joined}` : `${key} notin (${joined})`;
      case "Exists":
        return key;
      case "DoesNotExist":
        return `!${key}`;
      case "Gt":
        return `${key}>${joined}`;
      case "Lt":
        return `${key}<${joined}`;
    }
  });
  return terms.sort().join(",");
}

export function labelValue(labels: Labels, key: string): string | undefined {
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

export function meetsLabelRequirement(value: string | undefined, { operator, values }: LabelRequirement): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  switch (operator) {
    case "In":
      return values.includes(value);
    case "NotIn":
      return !values.includes(value);
    case "Exists":
      return true;
    case "DoesNotExist":
      return false;
    case "Gt":
      return INTEGER.test(value) && BigInt(value) > BigInt(values[0] as string);
    case "Lt":
      return INTEGER.test(value) && BigInt(value) < BigInt(values[0] as string);
  }
}
