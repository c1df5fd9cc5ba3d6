import { matcher } from "@kubeloom/indexer";
import type { Cluster, ClusterAffinity, FieldRequirement } from "./types.ts";

function fieldValues({ spec }: Cluster, key: string): string[] {
  const values = key === "zone" ? [spec?.zone, ...(spec?.zones ?? [])] : [spec?.[key as "provider" | "region"]];
  return values.filter((value): value is string => Boolean(value));
}

function fieldMatcher({ key, operator, values }: FieldRequirement): (cluster: Cluster) => boolean {
  if (!["provider", "region", "zone"].includes(key))
    throw new Error(`The field "${key}" is not one of provider, region and zone.`);
  // The operators are those of labels, so each value is tested as if it were one.
  const meets = matcher({ labelSelector: { matchExpressions: [{ key, operator, values }] } });
  const negated = operator === "NotIn" || operator === "DoesNotExist";
  const passes = (value: string): boolean => meets({ metadata: { labels: { [key]: value } } });
  return (cluster) => (negated ? fieldValues(cluster, key).every(passes) : fieldValues(cluster, key).some(passes));
}

/** Whether a cluster is among those that an affinity picks. Throws if the affinity is malformed. */
export function affinityMatcher(affinity: ClusterAffinity | undefined): (cluster: Cluster) => boolean {
  const named = new Set(affinity?.clusterNames);
  const excluded = new Set(affinity?.exclude);
  const parts = [
    matcher({ labelSelector: affinity?.labelSelector }),
    ...(affinity?.fieldSelector?.matchExpressions ?? []).map(fieldMatcher),
  ];
  return (cluster) => {
    const name = cluster.metadata?.name ?? "";
    return !excluded.has(name) && (named.size === 0 || named.has(name)) && parts.every((part) => part(cluster));
  };
}
