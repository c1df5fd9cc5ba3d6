import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { KubeError } from "../errors.ts";
import { parseYaml } from "../yaml.ts";

/** One mapping of a kubeconfig. Its getters name a field of the wrong type, and never quote a value. */
export class Section {
  readonly fields: Readonly<Record<string, unknown>>;
  /** The path of the kubeconfig that it stands in. */
  readonly origin: string;
  readonly #path: string;

  constructor(value: unknown, file: string, path: string) {
    this.origin = file;
    this.#path = path;
    if (value !== null && value !== undefined && (typeof value !== "object" || Array.isArray(value))) {
      throw this.problem("", "must be a mapping");
    }
    this.fields = (value ?? {}) as Record<string, unknown>;
  }

  problem(field: string, text: string): KubeError {
    return new KubeError("BAD_CONFIG", `Kubeconfig ${this.origin}: ${this.#join(field) || "its content"} ${text}.`);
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
    return path && resolve(dirname(this.origin), path);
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
    return new Section(this.fields[field], this.origin, this.#join(field));
  }

  sections(field: string): Section[] {
    return this.#list(field).map((value, at) => new Section(value, this.origin, `${this.#join(field)}[${at}]`));
  }
}

/** The file that was named, else those in `KUBECONFIG`, else ~/.kube/config. */
export function kubeconfigPaths(named: string | undefined): string[] {
  const listed = named ? [named] : (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  return listed.length > 0 ? listed.map((path) => resolve(path)) : [join(homedir(), ".kube", "config")];
}

/** Returns undefined if there is no such file. As with kubectl, only its first document counts. */
export async function readKubeconfigFile(file: string): Promise<Section | undefined> {
  let bytes;
  try {
    bytes = await readFile(file);
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new KubeError("BAD_CONFIG", `Cannot read kubeconfig ${file} (${code}).`, { cause });
  }
  const [first] = await parseYaml(bytes, `Kubeconfig ${file}`, { repeatedKeys: true });
  return new Section(first?.value(), file, "");
}
