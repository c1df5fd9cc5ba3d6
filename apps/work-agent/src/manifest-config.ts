import type { DeleteOption, ManifestConfig, ResourceIdentifier, ResourceMeta } from "@kubeloom/manifest-work";

export type Config = Omit<ManifestConfig, "resourceIdentifier">;

/** `*` stands for any run of characters. */
function matchesWildcard(text: string, pattern: string): boolean {
  if (!pattern.includes("*")) return text === pattern;
  const [head = "", ...middle] = pattern.split("*");
  const tail = middle.pop()!;
  let at = head.length;
  for (const part of middle) {
    at = text.indexOf(part, at);
    if (at < 0) return false;
    at += part.length;
  }
  return text.startsWith(head) && text.endsWith(tail) && at <= text.length - tail.length;
}

/** An object's identity. The version is no part of it. */
export function identityOf({ group = "", resource, namespace = "", name }: ResourceIdentifier): string {
  return `${group}/${resource}/${namespace}/${name}`;
}

/** Gives the settings for a manifest: the first strategy and rules that match, and the last scrape type. */
export function configFinder(configs: readonly ManifestConfig[] = []): (meta: ResourceMeta) => Config {
  // Entries without wildcards are looked up, so that a work with an entry for each manifest takes linear time.
  const byIdentity = Map.groupBy(configs.keys(), (at) => {
    const identity = identityOf(configs[at]!.resourceIdentifier);
    return identity.includes("*") ? "*" : identity;
  });
  return (meta) => {
    const matching = [...(byIdentity.get(identityOf(meta)) ?? []), ...(byIdentity.get("*") ?? [])]
      .sort((a, b) => a - b)
      .map((at) => configs[at]!)
      .filter(
        ({ resourceIdentifier: { group = "", resource, namespace = "", name } }) =>
          group === meta.group &&
          resource === meta.resource &&
          matchesWildcard(meta.namespace, namespace) &&
          matchesWildcard(meta.name, name),
      );
    const config = {
      updateStrategy: matching.find((each) => each.updateStrategy)?.updateStrategy,
      feedbackRules: matching.find((each) => each.feedbackRules?.length)?.feedbackRules,
      conditionRules: matching.find((each) => each.conditionRules?.length)?.conditionRules,
    };
    return Object.values(config).some(Boolean)
      ? { ...config, feedbackScrapeType: matching.at(-1)?.feedbackScrapeType }
      : {};
  };
}

/** Tells whether an object is to be deleted with its work. */
export function ownershipTest(option: DeleteOption | undefined): (object: ResourceIdentifier) => boolean {
  const policy = option?.propagationPolicy;
  if (policy === "Foreground") return () => true;
  if (policy === "Orphan") return () => false;
  const orphans = new Set(option?.selectivelyOrphans?.orphaningRules?.map(identityOf));
  return (object) => !orphans.has(identityOf(object));
}
