import type { Kind } from "@kubeloom/client";
import type { ManifestWork } from "./types.ts";

export const WORKS: Kind<ManifestWork> = {
  apiVersion: "work.open-cluster-management.io/v1",
  kind: "ManifestWork",
  resource: "manifestworks",
  namespaced: true,
};

/** Holds a deleting work until its agent has removed its objects. */
export const WORK_FINALIZER = "cluster.open-cluster-management.io/manifest-work-cleanup";
