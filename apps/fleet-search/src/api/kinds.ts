import { hasCode, type ApiResource, type Client } from "@kubeloom/client";
import type { KindName, MultiCluster } from "@kubeloom/multicluster";
import type { ResourcePath } from "./request.ts";
import { HttpError } from "./respond.ts";

/** Finds the kind behind a path: from what the members have called it, else from the hub. */
export class KindFinder {
  readonly #fleet: MultiCluster;
  readonly #hub: Client | undefined;
  /** What members' discovery has said, by `apiVersion/resource`. */
  readonly #learnt = new Map<string, ApiResource>();

  constructor(fleet: MultiCluster, hub: Client | undefined) {
    this.#fleet = fleet;
    this.#hub = hub;
    fleet.onStatus((cluster) => {
      for (const { resolved } of fleet.status(cluster)?.resources ?? [])
        if (resolved) this.#learnt.set(`${resolved.apiVersion}/${resolved.resource}`, resolved);
    });
  }

  async find({ apiVersion, resource, namespace }: ResourcePath): Promise<KindName> {
    const discovery = this.#hub?.discovery;
    const found =
      this.#learnt.get(`${apiVersion}/${resource}`) ??
      discovery?.known({ apiVersion, resource, namespaced: true }) ??
      (await discovery?.resources(apiVersion))?.find((each) => each.resource === resource);
    if (found && namespace && !found.namespaced) throw new HttpError(400, `${found.kind} has no namespaces.`);
    if (found) return { apiVersion, kind: found.kind };
    const silent = this.#fleet.clusters.filter((name) => this.#unanswered(name, apiVersion));
    if (silent.length > 0)
      throw new HttpError(
        503,
        `Cannot tell what "${resource}" is: ${silent.slice(0, 20).join(", ")} gave no answer yet.`,
      );
    const remedy = this.#hub ? "Name its kind in a ResourceRegistry" : "Name its kind with --kinds";
    throw new HttpError(400, `No resource "${resource}" is known in ${apiVersion}. ${remedy}.`);
  }

  /** Whether a cluster has yet to say what it calls a kind that nobody else knows. */
  #unanswered(cluster: string, apiVersion: string): boolean {
    const unknown = (kind: string): boolean =>
      !this.#hub?.discovery.known({ apiVersion, kind }) &&
      ![...this.#learnt.values()].some((each) => each.apiVersion === apiVersion && each.kind === kind);
    const { resources } = this.#fleet.status(cluster)!;
    return resources.some(
      (each) => each.apiVersion === apiVersion && !hasCode(each.error, "UNKNOWN_KIND") && unknown(each.kind),
    );
  }
}
