import { Environment } from "@marcbachmann/cel-js";
import { fieldOf, isFields } from "../json.ts";
import { TimeLimitError, withTimeLimit } from "./time-limit.ts";

const MAX_PROGRAMS = 2000;
/** An expression that ran out of time is not tried again for this long, so that it cannot hold up other works. */
const REST_MS = 300_000;

/** Functions of upstream's CEL environment that are missing here. */
const MISSING =
  /\b(quantity|isQuantity|url|isURL|ip|isIP|cidr|isCIDR|semver|isSemver|format|format\.\w+|ip\.isCanonical|strings\.quote|find|findAll)\s*\(/;
const STRING_LITERALS = /"""[^]*?"""|'''[^]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/g;

function extreme(list: readonly bigint[], sign: 1 | -1): bigint {
  if (list.length === 0) throw new Error("min or max called on an empty list");
  return list.reduce((best, each) => (each > best === sign > 0 ? each : best));
}

const environment = new Environment({ enableOptionalTypes: true, homogeneousAggregateLiterals: false })
  .registerVariable("object", "dyn")
  .registerFunction("hasConditions(dyn): bool", (status: unknown) => {
    const conditions: unknown = status instanceof Map ? status.get("conditions") : fieldOf(status, "conditions");
    return Array.isArray(conditions) && conditions.length > 0;
  })
  .registerFunction("string.replace(string, string): string", (text: string, from: string, to: string) =>
    text.replaceAll(from, () => to),
  )
  .registerFunction("string.charAt(int): string", (text: string, at: bigint) => Array.from(text)[Number(at)] ?? "")
  .registerFunction("string.reverse(): string", (text: string) => Array.from(text).reverse().join(""))
  .registerFunction("list.indexOf(dyn): int", (list: unknown[], item: unknown) => BigInt(list.indexOf(item)))
  .registerFunction("list.lastIndexOf(dyn): int", (list: unknown[], item: unknown) => BigInt(list.lastIndexOf(item)))
  .registerFunction("list.isSorted(): bool", (list: bigint[]) => list.every((each, at) => !at || list[at - 1]! <= each))
  .registerFunction("list.sum(): dyn", (list: bigint[]) => (list.length > 0 ? list.reduce((a, b) => a + b) : 0n))
  .registerFunction("list.min(): dyn", (list: bigint[]) => extreme(list, -1))
  .registerFunction("list.max(): dyn", (list: bigint[]) => extreme(list, 1));
const withResult = environment.clone().registerVariable("result", "bool");

interface Program {
  readonly run: (variables: Variables) => unknown;
  resting?: { readonly error: Error; readonly until: number };
}

export interface Variables {
  /** From `celValue`. */
  readonly object: unknown;
  readonly result?: boolean;
}

const programs = new Map<string, Program>();

/** JSON as CEL sees it: whole numbers are ints. */
export function celValue(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(celValue);
  if (isFields(value)) return new Map(Object.entries(value).map(([key, each]) => [key, celValue(each)]));
  return Number.isInteger(value) ? BigInt(value as number) : value;
}

/** The first function in the expression that upstream has and we lack. */
export function missingFunction(expression: string): string | undefined {
  return MISSING.exec(expression.replaceAll(STRING_LITERALS, ""))?.[1];
}

function compile(expression: string, hasResult: boolean): Program {
  const id = `${hasResult} ${expression}`;
  const program = programs.get(id) ?? { run: (hasResult ? withResult : environment).parse(expression) };
  programs.delete(id);
  programs.set(id, program);
  if (programs.size > MAX_PROGRAMS) programs.delete(programs.keys().next().value!);
  return program;
}

/** Throws with a message of one line. */
export function evaluate(expression: string, variables: Variables): unknown {
  let program: Program | undefined;
  try {
    const { run, resting } = (program = compile(expression, variables.result !== undefined));
    if (resting && performance.now() < resting.until) throw new Error(resting.error.message);
    return withTimeLimit(() => run(variables));
  } catch (error) {
    if (program && error instanceof TimeLimitError) program.resting = { error, until: performance.now() + REST_MS };
    const [line = ""] = (error as Error).message.split("\n");
    throw new Error(line.replace(/^[A-Z](?=[a-z])/, (letter) => letter.toLowerCase()));
  }
}
