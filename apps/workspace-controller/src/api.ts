import { kind, type Kind, type KubeObject, type Wire } from "@kubeloom/client";
import type { Condition } from "@kubeloom/controller";
import { conditions, defineCrd, integer, list, object, string } from "@kubeloom/schema";
import type { V1ConfigMap } from "@kubernetes/client-node";

const GROUP = "kubeloom.example";
const VERSION = "v1alpha1";
const NAMES = { kind: "Note", listKind: "NoteList", plural: "notes", singular: "note" };

/** The name of the APIExport, and so of the endpoint slice that kcp makes for it. */
export const EXPORT_NAME = `${NAMES.plural}.${GROUP}`;

export interface Note extends KubeObject {
  readonly spec: { readonly topic: string; readonly text: string };
  readonly status?: {
    readonly configMap?: string | undefined;
    /** The first few other notes on this topic in the workspace, as `namespace/name`. */
    readonly related?: readonly string[];
    readonly relatedCount?: number;
    readonly conditions?: readonly Condition[];
  };
}

export type ConfigMap = Wire<V1ConfigMap>;

// Named outright, so that writing to a workspace needs no discovery request there.
export const NOTE: Kind<Note> = {
  apiVersion: `${GROUP}/${VERSION}`,
  kind: NAMES.kind,
  resource: NAMES.plural,
  namespaced: true,
};

export const CONFIG_MAP = kind<V1ConfigMap>({
  apiVersion: "v1",
  kind: "ConfigMap",
  resource: "configmaps",
  namespaced: true,
});

const SCHEMA = object(
  {
    spec: object(
      { topic: { ...string, minLength: 1, maxLength: 253 }, text: { ...string, maxLength: 65_536 } },
      { required: ["topic", "text"] },
    ),
    status: object({ configMap: string, related: list(string), relatedCount: integer, conditions }),
  },
  { required: ["spec"] },
);

const SCHEMA_NAME = `${VERSION}.${EXPORT_NAME}`;

/** Notes for a plain API server, as the stand-in has. */
export const NOTE_CRD = defineCrd({
  group: GROUP,
  version: VERSION,
  names: NAMES,
  scope: "Namespaced",
  subresources: { status: {} },
  schema: SCHEMA,
});

/** Notes for kcp: what to apply in the workspace that offers them. */
export const KCP_MANIFESTS = {
  apiVersion: "v1",
  kind: "List",
  items: [
    {
      apiVersion: "apis.kcp.io/v1alpha1",
      kind: "APIResourceSchema",
      metadata: { name: SCHEMA_NAME },
      // It is a CRD's spec, but for the schema, which is not wrapped in `openAPIV3Schema`.
      spec: { ...NOTE_CRD.spec, versions: NOTE_CRD.spec.versions.map((version) => ({ ...version, schema: SCHEMA })) },
    },
    {
      apiVersion: "apis.kcp.io/v1alpha1",
      kind: "APIExport",
      metadata: { name: EXPORT_NAME },
      spec: {
        latestResourceSchemas: [SCHEMA_NAME],
        permissionClaims: [{ group: "", resource: "configmaps", all: true }],
      },
    },
  ],
};
