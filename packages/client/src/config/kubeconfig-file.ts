import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { KubeError } from "../errors.ts";

/** One mapping of a kubeconfig. Its getters name a field of the wrong type, and never quote a value. */
export class Section {
  readonly fields: Readonly<Record<string, unknown>>;
  readonly #file: string;
  readonly #path: string;

  constructor(value: unknown, file: string, path: string) {
    this.#file = file;
    this.#path = path;
    if (value !== null && value !== undefined && (typeof value !== "object" || Array.isArray(value))) {
      throw this.problem("", "must be a mapping");
    }
    this.fields = (value ?? {}) as Record<string, unknown>;
  }

  problem(field: string, text: string): KubeError {
    return new KubeError("BAD_CONFIG", `Kubeconfig ${this.#file}: ${this.#join(field) || "its content"} ${text}.`);
  }

  #join(field: string): string {
    return [this.#path, field].filter(Boolean).join(".");
  }

  has(field: string): boolean {
    return (this.fields[field] ?? "") !== "";
  }

  text(field: string): string | undefined {
    const value = this.fields[field];
    if (typeof value === "string" || !this.has(field)) return (value as string | undefined) || undefined;
    throw this.problem(field, "must be a string; put it in quotes");
  }

  required(field: string): string {
    const value = this.text(field);
    if (value === undefined) throw this.problem(field, "is missing");
    return value;
  }

  flag(field: string): boolean {
    if (typeof this.fields[field] === "boolean" || !this.has(field)) return this.fields[field] === true;
    throw this.problem(field, "must be true or false");
  }

  /** A path, resolved against the kubeconfig's own folder. */
  file(field: string): string | undefined {
    const path = this.text(field);
    return path && resolve(dirname(this.#file), path);
  }

  #list(field: string): unknown[] {
    const value = this.fields[field] ?? [];
    if (!Array.isArray(value)) throw this.problem(field, "must be a list");
    return value;
  }

  texts(field: string): string[] {
    const values = this.#list(field);
    if (values.every((value) => typeof value === "string")) return values;
    throw this.problem(field, "must hold strings; put each in quotes");
  }

  section(field: string): Section {
    return new Section(this.fields[field], this.#file, this.#join(field));
  }

  sections(field: string): Section[] {
    return this.#list(field).map((value, at) => new Section(value, this.#file, `${this.#join(field)}[${at}]`));
  }
}

/** Returns undefined if there is no such file. */
export async function readKubeconfigFile(file: string): Promise<Section | undefined> {
  let text;
  try {
    text = new TextDecoder().decode(await readFile(file));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new KubeError("BAD_CONFIG", `Cannot read kubeconfig ${file} (${code}).`, { cause });
  }
  const invalid = (why: string): KubeError => new KubeError("BAD_CONFIG", `Kubeconfig ${file} ${why}.`);
  if (text.includes("\0")) throw invalid("is not UTF-8 text; save it as UTF-8");
  const { parseAllDocuments } = await import("yaml");
  // kubectl reads YAML 1.1, where yes and no are booleans.
  const documents = parseAllDocuments(text, { version: "1.1" }).map((document) => {
    // The parser's own message quotes the line, which may hold a token.
    const [error] = document.errors;
    if (error)
      throw invalid(
        `is not valid YAML: ${error.code.toLowerCase().replaceAll("_", " ")} at line ${error.linePos?.[0].line}`,
      );
    try {
      return document.toJS() as unknown;
    } catch {
      throw invalid("is not valid YAML: an alias cannot be resolved");
    }
  });
  const filled = documents.filter((document) => document !== null);
  if (filled.length > 1) throw invalid("holds several YAML documents; list separate files in KUBECONFIG instead");
  return new Section(filled[0], file, "");
}
