import type { Kind, KubeObject, Unstructured } from "@kubeloom/client";
import type { Condition } from "@kubeloom/controller";

export const API_GROUP = "work.open-cluster-management.io";
export const API_VERSION = `${API_GROUP}/v1`;
export const WORK_FINALIZER = "cluster.open-cluster-management.io/manifest-work-cleanup";
export const RECORD_FINALIZER = "cluster.open-cluster-management.io/applied-manifest-work-cleanup";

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

export interface ManifestStatus {
  readonly resourceMeta: ResourceMeta;
  readonly statusFeedback?: { readonly values?: readonly FeedbackValue[] };
  readonly conditions: readonly Condition[];
}

export interface WorkStatus {
  readonly conditions?: readonly Condition[];
  readonly resourceStatus?: { readonly manifests?: readonly ManifestStatus[] };
}

/** A "work": what the hub wants on one cluster. */
export interface ManifestWork extends KubeObject {
  readonly spec?: WorkSpec;
  readonly status?: WorkStatus;
}

export interface AppliedResource extends ResourceIdentifier {
  readonly version: string;
  readonly uid?: string;
}

/** A "record": what one work has put on the spoke. It is the owner of those objects. */
export interface AppliedManifestWork extends KubeObject {
  readonly spec: { readonly hubHash: string; readonly agentID?: string; readonly manifestWorkName: string };
  readonly status?: { readonly appliedResources?: readonly AppliedResource[]; readonly evictionStartTime?: string };
}

export const WORKS: Kind<ManifestWork> = {
  apiVersion: API_VERSION,
  kind: "ManifestWork",
  resource: "manifestworks",
  namespaced: true,
};

export const RECORDS: Kind<AppliedManifestWork> = {
  apiVersion: API_VERSION,
  kind: "AppliedManifestWork",
  resource: "appliedmanifestworks",
  namespaced: false,
};
