import type { Kind, KubeObject } from "@kubeloom/client";
import type { ResourceIdentifier } from "@kubeloom/manifest-work";

export const API_GROUP = "work.open-cluster-management.io";
const API_VERSION = `${API_GROUP}/v1`;
export const RECORD_FINALIZER = "cluster.open-cluster-management.io/applied-manifest-work-cleanup";

export interface AppliedResource extends ResourceIdentifier {
  readonly version: string;
  readonly uid?: string;
}

/** A "record": what one work has put on the spoke. It is the owner of those objects. */
export interface AppliedManifestWork extends KubeObject {
  readonly spec: { readonly hubHash: string; readonly agentID?: string; readonly manifestWorkName: string };
  readonly status?: { readonly appliedResources?: readonly AppliedResource[]; readonly evictionStartTime?: string };
}

export const RECORDS: Kind<AppliedManifestWork> = {
  apiVersion: API_VERSION,
  kind: "AppliedManifestWork",
  resource: "appliedmanifestworks",
  namespaced: false,
};
