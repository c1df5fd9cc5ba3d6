import type { Kind, KubeObject } from "@kubeloom/client";
import type { Condition } from "@kubeloom/controller";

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

export interface ConfigMap extends KubeObject {
  readonly data?: Readonly<Record<string, string>>;
}

// Named outright, so that writing to a workspace needs no discovery request there.
export const NOTE: Kind<Note> = {
  apiVersion: `${GROUP}/${VERSION}`,
  kind: NAMES.kind,
  resource: NAMES.plural,
  namespaced: true,
};

export const CONFIG_MAP: Kind<ConfigMap> = {
  apiVersion: "v1",
  kind: "ConfigMap",
  resource: "configmaps",
  namespaced: true,
};

const TEXT = { type: "string" };
const INTEGER = { type: "integer" };

const SCHEMA = {
  type: "object",
  required: ["spec"],
  properties: {
    spec: {
      type: "object",
      required: ["topic", "text"],
      properties: { topic: { ...TEXT, minLength: 1, maxLength: 253 }, text: { ...TEXT, maxLength: 65_536 } },
    },
    status: {
      type: "object",
      properties: {
        configMap: TEXT,
        related: { type: "array", items: TEXT },
        relatedCount: INTEGER,
        conditions: {
          type: "array",
          items: {
            type: "object",
            properties: {
              type: TEXT,
              status: TEXT,
              reason: TEXT,
              message: TEXT,
              lastTransitionTime: TEXT,
              observedGeneration: INTEGER,
            },
          },
        },
      },
    },
  },
};

const RESOURCE = { group: GROUP, names: NAMES, scope: "Namespaced" };
const SERVED = { name: VERSION, served: true, storage: true, subresources: { status: {} } };
const SCHEMA_NAME = `${VERSION}.${EXPORT_NAME}`;

/** Notes for a plain API server, as the stand-in has. */
export const NOTE_CRD = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: EXPORT_NAME },
  spec: { ...RESOURCE, versions: [{ ...SERVED, schema: { openAPIV3Schema: SCHEMA } }] },
};

/** Notes for kcp: what to apply in the workspace that offers them. */
export const KCP_MANIFESTS = {
  apiVersion: "v1",
  kind: "List",
  items: [
    {
      apiVersion: "apis.kcp.io/v1alpha1",
      kind: "APIResourceSchema",
      metadata: { name: SCHEMA_NAME },
      spec: { ...RESOURCE, versions: [{ ...SERVED, schema: SCHEMA }] },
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
