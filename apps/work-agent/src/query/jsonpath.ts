import { isObject } from "@kubeloom/client/internal";
import { fieldOf, goType, sortedEntries } from "../json.ts";
import { Scanner } from "./scanner.ts";

/** From the values so far to the next. */
type Step = (values: readonly unknown[]) => readonly unknown[];

/** Keeps a path such as `..*..*..*` from taking all memory. */
const MAX_MATCHES = 100_000;
/** Spaces, and the signs for the root and the current item, select nothing. */
const SKIPPED = /^[ @$]*/;
const FIELD_NAME = /^(?:\\.?|[^\s.,[\]$@{}\\])*/su;
/** An index, or `from:to:by` with any of the three left out. */
const SLICE = /^(-?\d+)?(?:(:)(-?\d+)?(?::(-?\d+)?)?)?$/;
const QUOTED = /^(["'])((?:\\.|(?!\1)[^\\\n])*)\1/u;
const FILTER_BODY = /^((?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[^"')\n])*)\)/u;

/** A subscript names an item that its list does not have. */
export class IndexOutOfBounds extends Error {
  constructor(index: number, length: number) {
    super(`array index out of bounds: index ${index}, length ${length}`);
  }
}

function children(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  return isObject(value) ? sortedEntries(value).map(([, child]) => child) : [];
}

/** The value and all within it, less those that have no children. */
function containers(value: unknown): unknown[] {
  const inner = children(value);
  return inner.length > 0 ? [value, ...inner.flatMap(containers)] : [];
}

/** `flatMap`, which throws past `MAX_MATCHES`. */
function gather<T>(items: readonly T[], find: (item: T) => readonly unknown[]): unknown[] {
  let count = 0;
  return items.flatMap((item) => {
    const found = find(item);
    count += found.length;
    if (count > MAX_MATCHES) throw new Error(`the path matches over ${MAX_MATCHES} values`);
    return found;
  });
}

function expand(next: (value: unknown) => readonly unknown[]): Step {
  return (values) => gather(values, next);
}

function field(name: string): Step {
  if (name === "*") return expand(children);
  const key = name.replaceAll("\\", "");
  return (values) => values.map((value) => fieldOf(value, key)).filter((value) => value !== undefined);
}

function slice(text: string): Step {
  const match = SLICE.exec(text === "*" ? ":" : text);
  if (!match) throw new Error(`invalid array index ${text}`);
  const [, from, colon, to, by] = match;
  const stride = Number(by ?? 1);
  return (values) => {
    const found: (readonly unknown[])[] = [];
    for (const list of values) {
      if (list === null) continue;
      if (!Array.isArray(list)) throw new Error(`${goType(list)} is not array or slice`);
      const { length } = list;
      const position = (index: number): number => (index < 0 ? index + length : index);
      const start = position(Number(from ?? 0));
      const end = colon ? position(Number(to ?? length)) : start + 1;
      // As in kubectl, an empty range ends the search, and later lists are not looked at.
      if (start === end) break;
      if (start < 0 || start >= length) throw new IndexOutOfBounds(start, length);
      if (end < 0 || end > length) throw new IndexOutOfBounds(end - 1, length);
      if (start > end) throw new Error(`starting index ${start} is greater than ending index ${end}`);
      if (stride <= 0) throw new Error("step must be > 0");
      found.push(list.slice(start, end).filter((_, at) => at % stride === 0));
    }
    return found.flat();
  };
}

function subscript(text: string): Step {
  if (text.includes(",")) {
    const parts = text.split(",").map((part) => subscript(part.trim()));
    return (values) => gather(parts, (part) => part(values));
  }
  // As in kubectl, a dot in a quoted key still needs its backslash.
  const key = /^'([^']*)'$/.exec(text)?.[1];
  return key === undefined ? slice(text) : parse(`.${key}`);
}

function compare(left: unknown, operator: string, right: unknown): boolean {
  if (!/^(?:[=!]=|[<>]=?)$/.test(operator)) throw new Error(`unrecognized filter operator ${operator}`);
  if (typeof left === "object" || typeof right === "object") throw new Error("invalid type for comparison");
  if (goType(left) !== goType(right)) throw new Error("incompatible types for comparison");
  if (operator === "==") return left === right;
  if (operator === "!=") return left !== right;
  if (typeof left === "boolean") throw new Error("invalid type for comparison");
  if (left === right) return operator.endsWith("=");
  return operator.startsWith("<") ? (left as number) < (right as number) : (left as number) > (right as number);
}

function filter(text: string): Step {
  const [, leftText = text, operator, rightText = ""] = /^([^!<>=]+)([!<>=]+)(.+)$/u.exec(text) ?? [];
  const left = parse(leftText);
  const right = parse(rightText);
  const single = (side: Step, item: unknown): unknown => {
    const found = side([item]);
    if (found.length > 1) throw new Error("can only compare one element at a time");
    return found[0];
  };
  const passes = (item: unknown): boolean => {
    if (!operator) return left([item]).length > 0;
    const a = single(left, item);
    if (a === undefined) return false;
    const b = single(right, item);
    return b !== undefined && compare(a, operator, b);
  };
  return expand((list) => {
    if (Array.isArray(list)) return list.filter(passes);
    throw new Error(`${goType(list)} is not array or slice and cannot be filtered`);
  });
}

function unquote(text: string): string {
  const controls: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };
  return text.replaceAll(/\\(?:u([\da-fA-F]{4})|(.))/gu, (_, code: string | undefined, letter: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : (controls[letter] ?? letter),
  );
}

function fail(message: string): never {
  throw new Error(message);
}

function constant(value: unknown): Step {
  return () => [value];
}

function nextStep(input: Scanner): Step {
  if (input.take(/^\[\?\(/)) {
    const body = input.take(FILTER_BODY)?.[1] ?? fail("unterminated filter");
    return input.take(/^]/) ? filter(body) : fail("unclosed array expect ]");
  }
  if (input.take(/^\[/)) return subscript(input.take(/^([^\]\n]*)]/)?.[1] ?? fail("unterminated array"));
  if (input.take(/^\.\./)) {
    if (input.rest.startsWith("..")) fail("invalid multiple recursive descent");
    const all = expand(containers);
    if (!/^[\p{L}\d_]/u.test(input.rest)) return all;
    const named = field(input.take(FIELD_NAME)![0]);
    return (values) => named(all(values));
  }
  if (input.take(/^\./)) return field(input.take(FIELD_NAME)![0]);
  if (/^["']/.test(input.rest)) return constant(unquote(input.take(QUOTED)?.[2] ?? fail("unterminated quoted string")));
  const number = input.take(/^[-+\d][\d.]*/)?.[0];
  if (number) return Number.isNaN(Number(number)) ? fail(`cannot parse number ${number}`) : constant(Number(number));
  const word = input.take(/^[\p{L}_][^\s.,[\]$@{}]*/u)?.[0];
  if (word === "true" || word === "false") return constant(word === "true");
  if (word) return () => fail(`unrecognized identifier ${word}`);
  const [stray = ""] = input.rest;
  const code = stray.codePointAt(0)!.toString(16).toUpperCase().padStart(4, "0");
  return fail(/[\r\n]/.test(stray) ? "unclosed action" : `unrecognized character in action: U+${code} '${stray}'`);
}

function parse(path: string): Step {
  const input = new Scanner(path);
  const steps: Step[] = [];
  input.take(SKIPPED);
  while (input.rest) {
    steps.push(nextStep(input));
    input.take(SKIPPED);
  }
  return (values) => steps.reduce((current, step) => step(current), values);
}

/**
 * Compiles kubectl's JSONPath, without its braces and templates. A missing key matches nothing. Both compiling and
 * searching throw with kubectl's wording, which ends up in conditions.
 */
export function jsonPath(path: string): (root: unknown) => readonly unknown[] {
  const step = parse(path);
  return (root) => step([root]);
}
