import { pathSegment } from "@kubeloom/client";
import { checkResourceName, messageOf } from "@kubeloom/client/internal";
import { changed } from "@kubeloom/controller";
import type { WantedResource } from "@kubeloom/multicluster";
import { affinityMatcher } from "./affinity.ts";
import type { Cluster, ResourceRegistry } from "./types.ts";

/** What a registry asks for. The hub's own validation is not relied on. */
export interface Rule {
  readonly picks: (cluster: Cluster) => boolean;
  readonly resources: readonly WantedResource[];
  /** What is wrong with the parts that were left out. */
  readonly problems: readonly string[];
}

const rules = new WeakMap<ResourceRegistry, Rule>();

function checkedSelector({ apiVersion, kind, namespace }: WantedResource): WantedResource {
  checkResourceName({ apiVersion, kind });
  if (namespace) pathSegment(namespace, "namespace");
  return { apiVersion, kind, namespace: namespace || undefined };
}

function compile({ spec }: ResourceRegistry): Rule {
  const problems: string[] = [];
  const attempt = <T>(field: string, read: () => T): T | undefined => {
    try {
      return read();
    } catch (error) {
      problems.push(`spec.${field}: ${messageOf(error)}`);
      return undefined;
    }
  };
  const picks = attempt("targetCluster", () => affinityMatcher(spec?.targetCluster)) ?? (() => false);
  // The outer attempt is for a value that is no list. The inner one lets the good selectors outlive a bad one.
  const selectors = attempt("resourceSelectors", () =>
    (spec?.resourceSelectors ?? []).map((selector, at) =>
      attempt(`resourceSelectors[${at}]`, () => checkedSelector(selector)),
    ),
  );
  const resources = (selectors ?? []).filter((selector) => selector !== undefined);
  return { picks, resources, problems };
}

export function ruleOf(registry: ResourceRegistry): Rule {
  if (!rules.has(registry)) rules.set(registry, compile(registry));
  return rules.get(registry)!;
}

/** Whether a watch in a cluster is the one that brings a wanted resource. */
export function brings(watch: WantedResource, { apiVersion, kind, namespace }: WantedResource): boolean {
  return watch.kind === kind && watch.apiVersion === apiVersion && (!watch.namespace || watch.namespace === namespace);
}

export const specChanged = changed<ResourceRegistry>(({ spec }) => spec);
