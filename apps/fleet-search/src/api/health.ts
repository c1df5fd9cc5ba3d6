import { hasCode } from "@kubeloom/client";
import { messageOf } from "@kubeloom/client/internal";
import type { KindName, MultiCluster } from "@kubeloom/multicluster";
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

/** A cluster that does not serve a kind has none of it, so nothing is missing. */
export function noticesFor({ fleet, catalog }: Holdings, kinds: readonly KindName[], filter: Filter): Notice[] {
  const notices = kinds.flatMap((type): Notice[] => {
    const failures = fleet.failures(type, filter).filter(({ error }) => !hasCode(error, "UNKNOWN_KIND"));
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

/** The state of each cluster, and of each resource in it. */
export function clusterHealth({ fleet, catalog }: Holdings): object[] {
  return fleet.clusters.sort().map((name) => {
    const status = fleet.status(name)!;
    const resources = status.resources.map(({ apiVersion, kind, namespace, state, error, cached, since, size }) => {
      const behind = cached ? "stale" : error ? "failed" : "syncing";
      const whole = catalog.arriving({ apiVersion, kind })?.has(name) ? "syncing" : "live";
      const shown = state === "live" ? whole : hasCode(error, "UNKNOWN_KIND") ? "absent" : behind;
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
