import { hasCode } from "@kubeloom/client";
import { describeKind, messageOf } from "@kubeloom/client/internal";
import type { ClusterFailure, KindName, MultiCluster, ResourceStatus } from "@kubeloom/multicluster";
import type { Catalog } from "../catalog/catalog.ts";
import type { Filter } from "../catalog/filter.ts";

/** A part of the fleet that an answer lacks, or has only as it last was. */
export interface Notice extends KindName {
  readonly cluster: string;
  readonly state: "missing" | "stale";
  readonly message: string;
}

export interface Holdings {
  readonly fleet: MultiCluster;
  readonly catalog: Catalog;
}

/** A cluster that does not serve a kind has none of it, and one that is not asked to watch a kind is not searched for it. */
function isMissed({ fleet }: Holdings, type: KindName, { cluster, error }: ClusterFailure): boolean {
  if (!hasCode(error, "NOT_WATCHED")) return !hasCode(error, "UNKNOWN_KIND");
  return fleet.status(cluster)!.resources.some((resource) => describeKind(resource) === describeKind(type));
}

export function noticesFor(holdings: Holdings, kinds: readonly KindName[], filter: Filter): Notice[] {
  const { fleet, catalog } = holdings;
  const notices = kinds.flatMap((type): Notice[] => {
    const failures = fleet.failures(type, filter).filter((failure) => isMissed(holdings, type, failure));
    const arriving = [...(catalog.arriving(type)?.keys() ?? [])].filter(
      (name) => !failures.some(({ cluster }) => cluster === name),
    );
    return [
      ...failures.map(({ cluster, error, stale }): Notice => ({
        cluster,
        ...type,
        state: stale ? "stale" : "missing",
        message: messageOf(error),
      })),
      ...arriving.map((cluster): Notice => ({
        cluster,
        ...type,
        state: "missing",
        message: "Its objects are being indexed.",
      })),
    ];
  });
  return notices.filter(({ cluster }) => filter.clusters?.has(cluster) ?? true);
}

/** The notices as `Warning` headers, which kubectl prints. */
export function warningsFor(notices: readonly Notice[]): string[] {
  return [...Map.groupBy(notices, ({ state }) => state)].map(([state, some]) => {
    const names = [...new Set(some.map(({ cluster }) => cluster))].sort();
    const shown = names.slice(0, 20).join(", ") + (names.length > 20 ? ` and ${names.length - 20} more` : "");
    return `299 - "Results are ${state} for: ${shown.replaceAll(/[^ -~]|["\\]/g, "?").slice(0, 2000)}"`;
  });
}

const WORST_FIRST = ["failed", "stale", "syncing", "live"] as const;

function shownState({ state, error, cached }: ResourceStatus, isArriving: boolean): string {
  if (state === "live") return isArriving ? "syncing" : "live";
  if (hasCode(error, "UNKNOWN_KIND")) return "absent";
  if (cached) return "stale";
  return error ? "failed" : "syncing";
}

/** The state of each cluster, and of each resource in it. */
export function clusterHealth({ fleet, catalog }: Holdings): object[] {
  return fleet.clusters.sort().map((name) => {
    const status = fleet.status(name)!;
    const resources = status.resources.map((resource) => {
      const { apiVersion, kind, namespace, error, since, size } = resource;
      const isArriving = catalog.arriving({ apiVersion, kind })?.has(name) ?? false;
      const shown = shownState(resource, isArriving);
      return { apiVersion, kind, namespace, state: shown, since, objects: size, message: error && messageOf(error) };
    });
    const worst = WORST_FIRST.find((state) => resources.some((each) => each.state === state)) ?? "live";
    return {
      name,
      state: status.error ? "failed" : worst,
      objects: resources.reduce((sum, { objects }) => sum + objects, 0),
      message: status.error ? messageOf(status.error) : resources.find(({ state }) => state === worst)?.message,
      resources,
    };
  });
}
