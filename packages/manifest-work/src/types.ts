import type { KubeObject, Unstructured } from "@kubeloom/client";

export interface ResourceIdentifier {
  readonly group?: string;
  readonly resource: string;
  readonly namespace?: string;
  readonly name: string;
}

export interface IgnoreField {
  readonly condition?: string;
  readonly jsonPaths?: readonly string[];
  readonly jsonPointers?: readonly string[];
  readonly jqPathExpressions?: readonly string[];
}

export interface UpdateStrategy {
  readonly type?: string;
  readonly serverSideApply?: {
    readonly force?: boolean;
    readonly fieldManager?: string;
    readonly ignoreFields?: readonly IgnoreField[];
  };
}

export interface FeedbackPath {
  readonly name: string;
  readonly path: string;
  readonly version?: string;
}

export interface FeedbackRule {
  readonly type: string;
  readonly jsonPaths?: readonly FeedbackPath[];
}

export interface ConditionRule {
  readonly condition: string;
  readonly type: string;
  readonly celExpressions?: readonly string[];
  readonly message?: string;
  readonly messageExpression?: string;
}

export interface ManifestConfig {
  readonly resourceIdentifier: ResourceIdentifier;
  readonly updateStrategy?: UpdateStrategy;
  readonly feedbackRules?: readonly FeedbackRule[];
  readonly conditionRules?: readonly ConditionRule[];
  readonly feedbackScrapeType?: string;
}

export interface DeleteOption {
  readonly propagationPolicy?: string;
  readonly selectivelyOrphans?: { readonly orphaningRules?: readonly ResourceIdentifier[] };
  readonly ttlSecondsAfterFinished?: number;
}

export interface Executor {
  readonly subject?: {
    readonly type?: string;
    readonly serviceAccount?: { readonly namespace: string; readonly name: string };
  };
}

/** Defaults may be missing: only a Kubernetes hub fills them in. */
export interface WorkSpec {
  readonly workload?: { readonly manifests?: readonly Unstructured[] };
  readonly manifestConfigs?: readonly ManifestConfig[];
  readonly deleteOption?: DeleteOption;
  readonly executor?: Executor;
}

export interface ResourceMeta {
  readonly ordinal: number;
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly resource: string;
  readonly name: string;
  readonly namespace: string;
}

export interface FieldValue {
  readonly type: string;
  readonly integer?: number;
  readonly string?: string;
  readonly boolean?: boolean;
  readonly jsonRaw?: string;
}

export interface FeedbackValue {
  readonly name: string;
  readonly fieldValue: FieldValue;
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
  readonly resourceMeta: ResourceMeta;
  readonly statusFeedback?: { readonly values?: readonly FeedbackValue[] };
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
