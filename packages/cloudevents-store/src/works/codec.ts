import { byDeletedCondition, type Codec } from "../protocol/codec.ts";
import { checkSpec, decodeSpec, encodeSpec } from "./spec.ts";
import { decodeStatus, encodeStatus, hashStatus } from "./status.ts";
import type { ManifestWork } from "./types.ts";

/** ManifestWorks, as the manifest bundles that Open Cluster Management's sources and agents exchange. */
export const manifestWorkCodec: Codec<ManifestWork> = {
  dataType: "io.open-cluster-management.works.v1alpha1.manifestbundles",
  apiVersion: "work.open-cluster-management.io/v1",
  kind: "ManifestWork",
  resource: "manifestworks.work.open-cluster-management.io",
  finalizer: "cluster.open-cluster-management.io/manifest-work-cleanup",
  checkSpec,
  encodeSpec,
  decodeSpec,
  encodeStatus,
  decodeStatus,
  hashStatus,
  ...byDeletedCondition,
};
