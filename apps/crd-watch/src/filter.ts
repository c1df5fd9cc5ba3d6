import type { ServedResource } from "@kubeloom/crd-controller";

export type Filter = (resource: ServedResource) => boolean;

function compile(pattern: string): RegExp {
  if (!/^[a-z\d.*-]+$/i.test(pattern))
    throw new Error(`"${pattern}" is not a pattern: use letters, digits, dots, dashes and *.`);
  return new RegExp(`^${pattern.replaceAll(".", "\\.").replaceAll(/\*+/g, ".*")}$`, "i");
}

/** Each argument may hold several patterns, with commas between them. */
function compileAll(args: readonly string[]): RegExp[] {
  return args.flatMap((arg) => arg.split(",")).map(compile);
}

/** A pattern may fit any name that kubectl takes for a resource, with or without its group, or a category. */
export function filterOf(included: readonly string[], excluded: readonly string[]): Filter {
  const include = compileAll(included);
  const exclude = compileAll(excluded);
  return ({ group, resource, singular, kind, shortNames, categories }) => {
    const names = [resource, singular, kind, ...shortNames].flatMap((name) => [name, `${name}.${group}`]);
    const fits = (pattern: RegExp): boolean => [...names, ...categories].some((name) => pattern.test(name));
    return (include.length === 0 || include.some(fits)) && !exclude.some(fits);
  };
}
