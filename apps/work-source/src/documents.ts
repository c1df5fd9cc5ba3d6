import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { parseJson } from "@kubeloom/client/internal";
import { isPair, isScalar, LineCounter, parseAllDocuments, visit, type Document, type Tags } from "yaml";

/** One document of a file. */
export interface Located {
  /** The file, and the line if it has several documents. */
  readonly where: string;
  readonly value: unknown;
}

/** kubectl reads YAML 1.1, where `yes` is true and `0644` is octal, but leaves dates and `1:30` as strings. */
function kubectlTags(tags: Tags): Tags {
  const float = { tag: "tag:yaml.org,2002:float", default: true };
  const kept = tags.filter(
    (tag) =>
      typeof tag === "string" ||
      !(/:(timestamp|float|binary|set|omap|pairs)$/.test(tag.tag) || ("format" in tag && tag.format === "TIME")),
  );
  return [
    ...kept,
    {
      tag: "tag:yaml.org,2002:int",
      default: true,
      test: /^0o[0-7]+$/,
      resolve: (text: string) => parseInt(text.slice(2), 8),
    },
    {
      ...float,
      test: /^[-+]?(\.\d+|\d[\d_]*(\.[\d_]*)?)([eE][-+]?\d+)?$/,
      resolve: (text: string) => Number(text.replaceAll("_", "")),
    },
    { ...float, test: /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/, resolve: () => NaN },
  ];
}

/** The path of the first number that JSON, as JavaScript reads it, cannot carry. */
function inexactNumber(document: Document): string | undefined {
  let found;
  visit(document, {
    Scalar(_, { value }, ancestors) {
      if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return undefined;
      found = ancestors
        .flatMap((each) => (isPair(each) && isScalar(each.key) ? [String(each.key.value)] : []))
        .join(".");
      return visit.BREAK;
    },
  });
  return found;
}

function parse(file: string, bytes: Uint8Array): Located[] {
  let content;
  try {
    content = new TextDecoder("utf-8", { fatal: true }).decode(bytes).replaceAll(/\r\n?/g, "\n");
  } catch {
    // Reported below.
  }
  if (content === undefined || content.includes("\0")) throw new Error(`${file} is not UTF-8 text. Save it as UTF-8.`);
  const lineCounter = new LineCounter();
  const documents = parseAllDocuments(content, {
    version: "1.1",
    customTags: kubectlTags,
    lineCounter,
    logLevel: "error",
  });
  return documents.flatMap((document) => {
    const where =
      documents.length > 1 ? `${file}, line ${lineCounter.linePos(document.contents?.range[0] ?? 0).line}` : file;
    const [error] = [...document.errors, ...document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED")];
    // The parser's own message quotes the line, which may hold a secret.
    if (error)
      throw new Error(
        `${file} is not valid YAML or JSON: ${error.code.toLowerCase().replaceAll("_", " ")} at line ${error.linePos?.[0].line}.`,
      );
    const inexact = inexactNumber(document);
    if (inexact !== undefined)
      throw new Error(`${where}: ${inexact} is a number that cannot be sent exactly. Put it in quotes if it is text.`);
    try {
      const value = parseJson<unknown>(JSON.stringify(document.toJS({ maxAliasCount: 10_000 })), where);
      return value === null ? [] : [{ where, value }];
    } catch {
      throw new Error(`${where}: an alias is unknown, circular or expands too far.`);
    }
  });
}

async function readPath(path: string): Promise<[file: string, bytes: Uint8Array][]> {
  if (path === "-") return [["standard input", await buffer(process.stdin)]];
  try {
    if (!(await stat(path)).isDirectory()) return [[path, await readFile(path)]];
    const read: [string, Uint8Array][] = [];
    for (const name of (await readdir(path)).sort())
      if (/\.(ya?ml|json)$/.test(name)) read.push([join(path, name), await readFile(join(path, name))]);
    return read;
  } catch (cause) {
    const { code, path: failed = path } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot read ${failed} (${code}).`, { cause });
  }
}

/** The documents in a file, in a folder's files, or on standard input. Empty ones are left out. */
export async function readDocuments(path: string): Promise<Located[]> {
  return (await readPath(path)).flatMap(([file, bytes]) => parse(file, bytes));
}
