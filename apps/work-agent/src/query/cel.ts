import { isObject } from "@kubeloom/client/internal";
import { Environment } from "@marcbachmann/cel-js";
import { RE2JS } from "re2js";
import { TimeLimitError, withTimeLimit } from "./time-limit.ts";

const MAX_PROGRAMS = 2000;
/** An expression that ran out of time is not tried again for this long, so that it cannot hold up other works. */
const REST_MS = 300_000;

/** Functions of upstream's CEL environment that are missing here. */
const MISSING =
  /\b(quantity|isQuantity|url|isURL|ip|isIP|cidr|isCIDR|semver|isSemver|format|format\.\w+|ip\.isCanonical|strings\.quote)\s*\(/;
const STRING_LITERALS = /"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/g;

/** The library's `matches` takes JavaScript's patterns and cannot be replaced, so calls are sent to one that takes RE2's. */
const MATCHES_CALL = new RegExp(String.raw`(${STRING_LITERALS.source})|\bmatches(?=\s*\()`, "g");

function* matchesOf(text: string, pattern: string): Generator<string> {
  const matcher = RE2JS.compile(pattern).matcher(text);
  while (matcher.find()) yield matcher.group() ?? "";
}

function matches(text: string, pattern: string): boolean {
  return RE2JS.compile(pattern).matcher(text).find();
}

function best(list: readonly bigint[], beats: (a: bigint, b: bigint) => boolean): bigint {
  if (list.length === 0) throw new Error("min or max called on an empty list");
  return list.reduce((winner, each) => (beats(each, winner) ? each : winner));
}

const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
  .registerVariable("object", "dyn")
  .registerFunction("hasConditions(dyn): bool", (status: unknown) => {
    const conditions: unknown = status instanceof Map && status.get("conditions");
    return Array.isArray(conditions) && conditions.length > 0;
  })
  .registerFunction("string.replace(string, string): string", (text: string, from: string, to: string) =>
    text.replaceAll(from, () => to),
  )
  .registerFunction("string.matchesRe2(string): bool", matches)
  .registerFunction("matchesRe2(string, string): bool", matches)
  .registerFunction("string.find(string): string", (text: string, pattern: string) => {
    const [first = ""] = matchesOf(text, pattern);
    return first;
  })
  .registerFunction("string.findAll(string): list<string>", (text: string, pattern: string) => [
    ...matchesOf(text, pattern),
  ])
  .registerFunction("string.charAt(int): string", (text: string, at: bigint) => Array.from(text)[Number(at)] ?? "")
  .registerFunction("string.reverse(): string", (text: string) => Array.from(text).reverse().join(""))
  .registerFunction("list.indexOf(dyn): int", (list: unknown[], item: unknown) => BigInt(list.indexOf(item)))
  .registerFunction("list.lastIndexOf(dyn): int", (list: unknown[], item: unknown) => BigInt(list.lastIndexOf(item)))
  .registerFunction("list.isSorted(): bool", (list: bigint[]) =>
    list.every((each, at) => at === 0 || list[at - 1]! <= each),
  )
  .registerFunction("list.sum(): dyn", (list: bigint[]) => (list.length > 0 ? list.reduce((a, b) => a + b) : 0n))
  .registerFunction("list.min(): dyn", (list: bigint[]) => best(list, (a, b) => a < b))
  .registerFunction("list.max(): dyn", (list: bigint[]) => best(list, (a, b) => a > b));
const withResult = environment.clone().registerVariable("result", "bool");

interface Program {
  readonly run: (variables: Variables) => unknown;
  /** Set once it has run out of time. */
  resting?: { readonly error: Error; readonly until: number };
}

export interface Variables {
  /** From `celValue`. */
  readonly object: unknown;
  readonly result?: boolean;
}

/** The least recently used comes first. */
const programs = new Map<string, Program>();

/** JSON as CEL sees it: whole numbers are ints. */
export function celValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(celValue);
  if (isObject(value)) return new Map(Object.entries(value).map(([key, each]) => [key, celValue(each)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

/** The first function in the expression that upstream has and we lack. */
export function missingFunction(expression: string): string | undefined {
  return MISSING.exec(expression.replaceAll(STRING_LITERALS, ""))?.[1];
}

function compile(expression: string, hasResult: boolean): Program {
  const id = `${hasResult} ${expression}`;
  const program = programs.get(id) ?? {
    run: (hasResult ? withResult : environment).parse(
      expression.replaceAll(MATCHES_CALL, (_, literal?: string) => literal ?? "matchesRe2"),
    ),
  };
  programs.delete(id);
  programs.set(id, program);
  if (programs.size > MAX_PROGRAMS) programs.delete(programs.keys().next().value!);
  return program;
}

function inCelGoWords({ message }: Error): string {
  const [line = ""] = message.split("\n");
  return line
    .replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase())
    .replace(/^no such key: index out of bounds, index (\S+).*/, "index out of bounds: $1")
    .replaceAll("matchesRe2", "matches");
}

/** Throws with a message of one line, which for a missing key or item is worded as cel-go words it. */
export function evaluate(expression: string, variables: Variables): unknown {
  let program: Program | undefined;
  try {
    program = compile(expression, variables.result !== undefined);
    const { run, resting } = program;
    if (resting && performance.now() < resting.until) throw new Error(resting.error.message);
    return withTimeLimit(() => run(variables));
  } catch (error) {
    if (program && error instanceof TimeLimitError) program.resting = { error, until: performance.now() + REST_MS };
    throw new Error(inCelGoWords(error as Error));
  }
}
