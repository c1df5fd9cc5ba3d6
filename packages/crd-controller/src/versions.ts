const STABILITY: Readonly<Record<string, number>> = { alpha: 0, beta: 1, stable: 2 };

interface ParsedVersion {
  readonly stability: number;
  readonly major: number;
  readonly minor: number;
}

/** Undefined for a name that is not of the form v1, v1beta2 or v1alpha3. */
function parseVersion(version: string): ParsedVersion | undefined {
  const match = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version);
  if (!match) return undefined;
  const [, major, stability = "stable", minor = "0"] = match;
  return { stability: STABILITY[stability]!, major: Number(major), minor: Number(minor) };
}

/** Sorts version names as Kubernetes does, best first: v2, v1, v1beta2, v1beta1, v1alpha1, then others by name. */
export function compareVersions(a: string, b: string): number {
  if (a === b) return 0;
  const first = parseVersion(a);
  const second = parseVersion(b);
  if (first && second)
    return second.stability - first.stability || second.major - first.major || second.minor - first.minor;
  if (first) return -1;
  if (second) return 1;
  return a < b ? -1 : 1;
}

/** Which of a resource's versions to follow, best first: those named, all for "*", or the best three if none is named. */
export function selectVersions(
  { versions }: { readonly versions: readonly string[] },
  wanted: readonly string[] = [],
): string[] {
  if (wanted.length === 0) return versions.slice(0, 3);
  return versions.filter((version) => wanted.includes("*") || wanted.includes(version));
}
