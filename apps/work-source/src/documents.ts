import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { parseJson, parseYaml, type YamlDocument } from "@kubeloom/client/internal";
import { isPair, isScalar, visit, type Document } from "yaml";

/** One document of a file. */
export interface Located {
  /** The file, and the line if it has several documents. */
  readonly where: string;
  readonly value: unknown;
}

interface FileContent {
  readonly file: string;
  readonly bytes: Uint8Array;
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

/** A document's content as plain JSON, in which aliases share nothing. */
function contentOf(document: YamlDocument, where: string): unknown {
  const value = document.value();
  const inexact = inexactNumber(document.tree);
  if (inexact !== undefined)
    throw new Error(`${where}: ${inexact} is a number that cannot be sent exactly. Put it in quotes if it is text.`);
  try {
    return parseJson<unknown>(JSON.stringify(value), where);
  } catch {
    throw new Error(`${where}: an alias is circular or expands too far.`);
  }
}

async function parse({ file, bytes }: FileContent): Promise<Located[]> {
  const documents = await parseYaml(bytes, file);
  return documents.map((document) => {
    const where = documents.length > 1 ? `${file}, line ${document.line}` : file;
    return { where, value: contentOf(document, where) };
  });
}

async function readPath(path: string): Promise<FileContent[]> {
  if (path === "-") return [{ file: "standard input", bytes: await buffer(process.stdin) }];
  try {
    if (!(await stat(path)).isDirectory()) return [{ file: path, bytes: await readFile(path) }];
    const names = (await readdir(path)).filter((name) => /\.(ya?ml|json)$/.test(name));
    const contents: FileContent[] = [];
    for (const name of names.sort()) {
      const file = join(path, name);
      contents.push({ file, bytes: await readFile(file) });
    }
    return contents;
  } catch (cause) {
    const { code, path: failed = path } = cause as NodeJS.ErrnoException;
    throw new Error(`Cannot read ${failed} (${code}).`, { cause });
  }
}

/** The documents in a file, in a folder's files, or on standard input. Empty ones are left out. */
export async function readDocuments(path: string): Promise<Located[]> {
  const documents: Located[][] = [];
  for (const content of await readPath(path)) documents.push(await parse(content));
  return documents.flat();
}
