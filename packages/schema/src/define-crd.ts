import type { Crd, CrdNames, CrdVersion } from "./crd.ts";
import type { Schema } from "./open-api.ts";

export interface CrdDefinition extends Pick<CrdVersion, "subresources" | "additionalPrinterColumns"> {
  readonly group: string;
  /** The one version, which is served and stored. */
  readonly version: string;
  readonly names: CrdNames;
  readonly scope: "Namespaced" | "Cluster";
  /** Describes a whole object: its `spec`, its `status` and any other top-level field. */
  readonly schema: Schema;
}

/** A CRD that has all that it needs to be applied. */
export interface DefinedCrd extends Crd {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Crd["metadata"] & { readonly name: string };
}

/** The manifest of a CRD with one version. Nothing is checked here: the server does that when it is applied. */
export function defineCrd(definition: CrdDefinition): DefinedCrd {
  const { group, version, names, scope, schema, subresources, additionalPrinterColumns } = definition;
  const onlyVersion: CrdVersion = {
    name: version,
    served: true,
    storage: true,
    ...(subresources && { subresources }),
    schema: { openAPIV3Schema: schema },
    ...(additionalPrinterColumns && { additionalPrinterColumns }),
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${names.plural}.${group}` },
    spec: { group, scope, names, versions: [onlyVersion] },
  };
}
