import { checkWorkSpec, WORK_FINALIZER, WORKS, type ManifestWork } from "@kubeloom/manifest-work";
import { byDeletedCondition, type Codec } from "../protocol/codec.ts";
import { decodeSpec, encodeSpec } from "./spec.ts";
import { decodeStatus, encodeStatus, hashStatus } from "./status.ts";

/** ManifestWorks, as the manifest bundles that Open Cluster Management's sources and agents exchange. */
export const manifestWorkCodec: Codec<ManifestWork> = {
  dataType: "io.open-cluster-management.works.v1alpha1.manifestbundles",
  apiVersion: WORKS.apiVersion,
  kind: "ManifestWork",
  resource: "manifestworks.work.open-cluster-management.io",
  finalizer: WORK_FINALIZER,
  checkSpec: checkWorkSpec,
  encodeSpec,
  decodeSpec,
  encodeStatus,
  decodeStatus,
  hashStatus,
  ...byDeletedCondition,
};
