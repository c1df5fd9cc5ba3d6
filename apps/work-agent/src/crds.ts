import { WORK_SPEC_SCHEMA } from "@kubeloom/manifest-work";
import { boolean, conditions, defineCrd, integer, list, object, string, type DefinedCrd } from "@kubeloom/schema";
import { API_GROUP } from "./api.ts";

const identity = { group: string, resource: string, namespace: string, name: string };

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

const RECORD_SPEC_SCHEMA = object(
  { hubHash: string, agentID: string, manifestWorkName: string },
  { required: ["hubHash", "manifestWorkName"] },
);

const RECORD_STATUS_SCHEMA = object({
  appliedResources: list(
    object({ ...identity, version: string, uid: string }, { required: ["version", "resource", "name"] }),
  ),
  evictionStartTime: string,
});

const common = { group: API_GROUP, version: "v1", subresources: { status: {} } };

/** Compact CRDs, for clusters that do not have Open Cluster Management's own. */
export const CRDS: { readonly hub: DefinedCrd; readonly spoke: DefinedCrd } = {
  hub: defineCrd({
    ...common,
    names: { kind: "ManifestWork", plural: "manifestworks" },
    scope: "Namespaced",
    schema: object({ spec: WORK_SPEC_SCHEMA, status: STATUS_SCHEMA }),
  }),
  spoke: defineCrd({
    ...common,
    names: { kind: "AppliedManifestWork", plural: "appliedmanifestworks" },
    scope: "Cluster",
    schema: object({ spec: RECORD_SPEC_SCHEMA, status: RECORD_STATUS_SCHEMA }),
  }),
};
