const STABILITY: Readonly<Record<string, number>> = { alpha: 0, beta: 1, stable: 2 };

function rankOf(version: string): readonly [number, number, number] | undefined {
  const [, major, stability = "stable", minor = "0"] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major === undefined ? undefined : [STABILITY[stability]!, Number(major), Number(minor)];
}

/** Sorts version names as Kubernetes does, best first: v2, v1, v1beta2, v1beta1, v1alpha1, then others by name. */
export function compareVersions(a: string, b: string): number {
  const [first, second] = [rankOf(a), rankOf(b)];
  if (first && second) return second[0] - first[0] || second[1] - first[1] || second[2] - first[2];
  if (first || second) return first ? -1 : 1;
  return a < b ? -1 : Number(a > b);
}

/** Which of a resource's versions to follow, best first: those named, all for "*", or the best three if none is named. */
export function selectVersions(
  { versions }: { readonly versions: readonly string[] },
  wanted: readonly string[] = [],
): string[] {
  if (wanted.length === 0) return versions.slice(0, 3);
  return versions.filter((version) => wanted.includes("*") || wanted.includes(version));
}
