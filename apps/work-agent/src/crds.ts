import { WORK_SPEC_SCHEMA, type Schema } from "@kubeloom/manifest-work";
import { API_GROUP } from "./api.ts";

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

const string: Schema = { type: "string" };
const integer: Schema = { type: "integer" };
const boolean: Schema = { type: "boolean" };
const list = (items: Schema): Schema => ({ type: "array", items });
const object = (properties: Schema["properties"], required?: readonly string[]): Schema => ({
  type: "object",
  properties,
  ...(required && { required }),
});

const identity = { group: string, resource: string, namespace: string, name: string };

const conditions = list(
  object({
    type: string,
    status: string,
    reason: string,
    message: string,
    lastTransitionTime: string,
    observedGeneration: integer,
  }),
);

const fieldValue = object({ type: string, integer, string, boolean, jsonRaw: string });

const STATUS_SCHEMA = object({
  conditions,
  resourceStatus: object({
    manifests: list(
      object({
        resourceMeta: object({ ...identity, ordinal: integer, version: string, kind: string }),
        statusFeedback: object({ values: list(object({ name: string, fieldValue })) }),
        conditions,
      }),
    ),
  }),
});

const RECORD_SPEC_SCHEMA = object({ hubHash: string, agentID: string, manifestWorkName: string }, [
  "hubHash",
  "manifestWorkName",
]);

const RECORD_STATUS_SCHEMA = object({
  appliedResources: list(object({ ...identity, version: string, uid: string }, ["version", "resource", "name"])),
  evictionStartTime: string,
});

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
  hub: crd("ManifestWork", "Namespaced", WORK_SPEC_SCHEMA, STATUS_SCHEMA),
  spoke: crd("AppliedManifestWork", "Cluster", RECORD_SPEC_SCHEMA, RECORD_STATUS_SCHEMA),
};
