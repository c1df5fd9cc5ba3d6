import { execFileSync } from "node:child_process";

/** A field of a Go struct, as it is declared. */
export interface GoField {
  readonly type: string;
  readonly isEmbedded: boolean;
  /** The comma-separated parts of these two tags. */
  readonly json: readonly string[];
  readonly protobuf: readonly string[];
}

export interface GoType {
  readonly importPath: string;
  /** The import paths of its file, by the names that they have there. */
  readonly imports: ReadonlyMap<string, string>;
  /** A struct's fields, or the type that it is declared as. */
  readonly body: readonly GoField[] | string;
}

export function git(checkout: string, ...args: string[]): string {
  return execFileSync("git", ["-C", checkout, ...args], { encoding: "utf8", maxBuffer: 1 << 28 });
}

function importsIn(source: string): Map<string, string> {
  const lines = source.matchAll(/^(?:\t|import )(?:(\w+) )?"(k8s\.io\/[^"]+)"$/gm);
  return new Map([...lines].map(([, name, path]) => [name ?? path!.split("/").at(-1)!, path!]));
}

function fieldsIn(body: string): GoField[] {
  return [...body.matchAll(/^\t(?:(\w+) +)?([^\s/]\S*) +`([^`]*)`/gm)].map(([, name, type, tags]) => {
    const tag = (key: string): string[] => new RegExp(`${key}:"([^"]*)"`).exec(tags!)?.[1]?.split(",") ?? [];
    return { type: type!, isEmbedded: name === undefined, json: tag("json"), protobuf: tag("protobuf") };
  });
}

/** The types that one file declares, by `importPath.Name`. The file must be as gofmt leaves it. */
export function typesIn(source: string, importPath: string): [string, GoType][] {
  const imports = importsIn(source);
  const declarations = source.matchAll(/^type (\w+) (?:struct ?\{\}|struct \{$([^]*?)^\}|(?:= )?(\S+))/gm);
  return [...declarations].map(([, name, struct, other]) => [
    `${importPath}.${name}`,
    { importPath, imports, body: other ?? fieldsIn(struct ?? "") },
  ]);
}
