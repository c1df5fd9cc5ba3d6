import type { CrdManifest } from "../admin.ts";

export const KCP_API = "/apis/apis.kcp.io/v1alpha1";

function crd(kind: string): CrdManifest {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const manifest = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.apis.kcp.io` },
    spec: {
      group: "apis.kcp.io",
      scope: "Cluster",
      names: { kind, plural },
      versions: [{ name: "v1alpha1", served: true, storage: true, subresources: { status: {} }, schema }],
    },
  };
  return manifest;
}

/** The kinds of kcp that a provider reads, with no schema and no controller behind them. */
export const KCP_CRDS: readonly CrdManifest[] = [crd("APIBinding"), crd("APIExportEndpointSlice")];
