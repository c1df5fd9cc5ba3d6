import type { KubeObject, Unstructured } from "@kubeloom/client";

export interface ResourceIdentifier {
  readonly group?: string;
  readonly resource: string;
  readonly namespace?: string;
  readonly name: string;
}

export interface ManifestConfig {
  readonly resourceIdentifier: ResourceIdentifier;
  readonly updateStrategy?: { readonly type?: string; readonly serverSideApply?: object };
  readonly feedbackRules?: readonly {
    readonly type: string;
    readonly jsonPaths?: readonly { readonly name: string; readonly path: string; readonly version?: string }[];
  }[];
  readonly conditionRules?: readonly {
    readonly condition: string;
    readonly type: string;
    readonly celExpressions?: readonly string[];
    readonly message?: string;
    readonly messageExpression?: string;
  }[];
  readonly feedbackScrapeType?: string;
}

export interface WorkSpec {
  readonly workload?: { readonly manifests?: readonly Unstructured[] };
  readonly manifestConfigs?: readonly ManifestConfig[];
  readonly deleteOption?: {
    readonly propagationPolicy?: string;
    readonly selectivelyOrphans?: { readonly orphaningRules?: readonly ResourceIdentifier[] };
    readonly ttlSecondsAfterFinished?: number;
  };
  readonly executor?: {
    readonly subject?: {
      readonly type?: string;
      readonly serviceAccount?: { readonly namespace: string; readonly name: string };
    };
  };
}

export interface WorkCondition {
  readonly type: string;
  readonly status: string;
  readonly reason: string;
  readonly message: string;
  readonly observedGeneration?: number;
  readonly lastTransitionTime: string;
}

export interface ManifestStatus {
  readonly resourceMeta: {
    readonly ordinal: number;
    readonly group: string;
    readonly version: string;
    readonly kind: string;
    readonly resource: string;
    readonly name: string;
    readonly namespace: string;
  };
  readonly statusFeedback?: {
    readonly values?: readonly {
      readonly name: string;
      readonly fieldValue: {
        readonly type: string;
        readonly integer?: number;
        readonly string?: string;
        readonly boolean?: boolean;
        readonly jsonRaw?: string;
      };
    }[];
  };
  readonly conditions: readonly WorkCondition[];
}

export interface WorkStatus {
  readonly conditions?: readonly WorkCondition[];
  readonly resourceStatus?: { readonly manifests?: readonly ManifestStatus[] };
}

/** What a hub wants on one cluster, in Open Cluster Management's `work.open-cluster-management.io/v1`. */
export interface ManifestWork extends KubeObject {
  readonly spec?: WorkSpec;
  readonly status?: WorkStatus;
}
