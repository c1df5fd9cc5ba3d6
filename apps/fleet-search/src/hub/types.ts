import type { Kind, KubeObject } from "@kubeloom/client";
import type { Condition } from "@kubeloom/controller";
import type { LabelSelector } from "@kubeloom/indexer";
import type { WantedResource } from "@kubeloom/multicluster";

export interface SecretRef {
  readonly namespace?: string;
  readonly name?: string;
}

export interface Cluster extends KubeObject {
  readonly spec?: {
    readonly apiEndpoint?: string;
    readonly secretRef?: SecretRef;
    readonly insecureSkipTLSVerification?: boolean;
    readonly proxyURL?: string;
    readonly proxyHeader?: Readonly<Record<string, string>>;
    readonly provider?: string;
    readonly region?: string;
    readonly zone?: string;
    readonly zones?: readonly string[];
  };
  readonly status?: { readonly conditions?: readonly Condition[] };
}

export interface FieldRequirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

export interface ClusterAffinity {
  readonly exclude?: readonly string[];
  readonly labelSelector?: Exclude<LabelSelector, string>;
  readonly fieldSelector?: { readonly matchExpressions?: readonly FieldRequirement[] };
  readonly clusterNames?: readonly string[];
}

export interface OpenSearchConfig {
  readonly addresses?: readonly string[];
  readonly secretRef?: SecretRef | undefined;
}

export interface ResourceRegistry extends KubeObject {
  readonly spec?: {
    readonly targetCluster?: ClusterAffinity;
    readonly resourceSelectors?: readonly WantedResource[];
    readonly backendStore?: { readonly openSearch?: OpenSearchConfig };
  };
  readonly status?: { readonly conditions?: readonly Condition[] };
}

export const CLUSTER: Kind<Cluster> = { apiVersion: "cluster.karmada.io/v1alpha1", kind: "Cluster" };

export const REGISTRY: Kind<ResourceRegistry> = { apiVersion: "search.karmada.io/v1alpha1", kind: "ResourceRegistry" };
