import { isUtf8 } from "node:buffer";
import type { Document, Tags } from "yaml";
import { KubeError } from "./errors.ts";
import { decodeText } from "./text.ts";

export interface YamlDocument {
  /** Where its content starts. */
  readonly line: number;
  /** The parsed nodes, with their comments. */
  readonly tree: Document;
  /** Its content. Throws if the document is not valid. */
  value(): unknown;
}

export interface YamlOptions {
  /** Lets the last of a repeated key win, as kubectl does in a kubeconfig. The default is to refuse it. */
  readonly repeatedKeys?: boolean;
}

/** kubectl reads YAML 1.1, where `yes` is true and `0644` is octal, but leaves dates, `1:30` and `e2` as strings. */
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

/**
 * The documents of a YAML or JSON file, read as kubectl reads them, less the empty ones. Failures are BAD_CONFIG, start
 * with `what`, and never quote the file, which may hold a secret.
 */
export async function parseYaml(bytes: Uint8Array, what: string, options: YamlOptions = {}): Promise<YamlDocument[]> {
  const invalid = (why: string): KubeError => new KubeError("BAD_CONFIG", `${what} ${why}.`);
  const text = await decodeText(bytes);
  if (text.includes("\0") || (text.includes("\uFFFD") && !isUtf8(bytes)))
    throw invalid("is not UTF-8 text; save it as UTF-8");

  const { isScalar, LineCounter, parseAllDocuments } = await import("yaml");
  const lineCounter = new LineCounter();
  const trees = parseAllDocuments(text.replaceAll(/\r\n?/g, "\n"), {
    version: "1.1",
    customTags: kubectlTags,
    uniqueKeys: !options.repeatedKeys,
    lineCounter,
    logLevel: "error",
  });
  const isEmpty = ({ contents, errors }: Document): boolean =>
    errors.length === 0 && (!contents || (isScalar(contents) && contents.value === null));

  function valueOf(tree: Document): unknown {
    const [error] = [...tree.errors, ...tree.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED")];
    if (error) {
      const problem = error.code.toLowerCase().replaceAll("_", " ");
      throw invalid(`is not valid YAML or JSON: ${problem} at line ${error.linePos?.[0].line}`);
    }
    try {
      return tree.toJS({ maxAliasCount: 10_000 });
    } catch {
      throw invalid(
        "is not valid YAML: an alias is unknown or expands too far. Put a value that starts with * in quotes",
      );
    }
  }

  return trees
    .filter((tree) => !isEmpty(tree))
    .map((tree) => ({
      line: lineCounter.linePos(tree.contents?.range[0] ?? 0).line,
      tree,
      value: () => valueOf(tree),
    }));
}
