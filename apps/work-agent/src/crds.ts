import { API_GROUP } from "./api.ts";
import { object, RECORD_SPEC_SCHEMA, RECORD_STATUS_SCHEMA, SPEC_SCHEMA, STATUS_SCHEMA, type Schema } from "./schema.ts";

export interface Crd {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string };
  readonly spec: {
    readonly group: string;
    readonly scope: string;
    readonly names: { readonly kind: string; readonly plural: string };
    readonly versions: readonly {
      readonly name: string;
      readonly served: boolean;
      readonly [field: string]: unknown;
    }[];
  };
}

function crd(kind: string, scope: string, spec: Schema, status: Schema): Crd {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: object({ spec, status }) };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${API_GROUP}` },
    spec: {
      group: API_GROUP,
      scope,
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, subresources: { status: {} }, schema }],
    },
  };
}

/** Compact CRDs, for clusters that do not have Open Cluster Management's own. */
export const CRDS: { readonly hub: Crd; readonly spoke: Crd } = {
  hub: crd("ManifestWork", "Namespaced", SPEC_SCHEMA, STATUS_SCHEMA),
  spoke: crd("AppliedManifestWork", "Cluster", RECORD_SPEC_SCHEMA, RECORD_STATUS_SCHEMA),
};
