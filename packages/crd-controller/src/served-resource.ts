import type { Crd } from "@kubeloom/schema";
import { compareVersions } from "./versions.ts";

/** A custom resource that the server serves. It names a kind, so `createInformer` and `client.resource` take it. */
export interface ServedResource {
  /** The CRD's name: `plural.group`. */
  readonly name: string;
  /** The CRD's UID. */
  readonly uid: string;
  readonly group: string;
  /** The served versions, best first. There is at least one. */
  readonly versions: readonly string[];
  /** The group with the best version. */
  readonly apiVersion: string;
  readonly kind: string;
  /** The plural name, as in URLs. */
  readonly resource: string;
  readonly singular: string;
  readonly namespaced: boolean;
  readonly shortNames: readonly string[];
  readonly categories: readonly string[];
}

export function isEstablished({ status }: Crd): boolean {
  return status?.conditions?.some((each) => each.type === "Established" && each.status === "True") ?? false;
}

/** What an established CRD serves, if anything, under the names that the server has accepted. */
export function resourceOf({ metadata, spec, status }: Crd): ServedResource | undefined {
  const versions = spec.versions
    .filter(({ served }) => served)
    .map(({ name }) => name)
    .sort(compareVersions);
  const names = status?.acceptedNames;
  if (!names?.plural || versions.length === 0) return undefined;
  return {
    name: metadata.name!,
    uid: metadata.uid!,
    group: spec.group,
    versions,
    apiVersion: `${spec.group}/${versions[0]}`,
    kind: names.kind,
    resource: names.plural,
    singular: names.singular || names.kind.toLowerCase(),
    namespaced: spec.scope === "Namespaced",
    shortNames: names.shortNames ?? [],
    categories: names.categories ?? [],
  };
}
