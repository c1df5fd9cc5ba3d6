import type { KubeObject, ObjectMeta } from "@kubeloom/client";

export interface CrdNames {
  readonly plural: string;
  readonly kind: string;
  readonly singular?: string;
  readonly listKind?: string;
  readonly shortNames?: readonly string[];
  readonly categories?: readonly string[];
}

interface Column {
  readonly name: string;
  readonly type: string;
  readonly format?: string;
  readonly description?: string;
  readonly priority?: number;
}

interface Validation {
  readonly openAPIV3Schema?: Readonly<Record<string, unknown>>;
}

/** What v1beta1 may also give once for all versions. `Path` is a column's path field, which the two spell differently. */
interface VersionParts<Path> {
  readonly subresources?: {
    readonly status?: object;
    readonly scale?: {
      readonly specReplicasPath: string;
      readonly statusReplicasPath: string;
      readonly labelSelectorPath?: string;
    };
  };
  readonly additionalPrinterColumns?: readonly (Column & Path)[];
  readonly selectableFields?: readonly { readonly jsonPath: string }[];
}

export interface CrdVersion<Path = { readonly jsonPath: string }> extends VersionParts<Path> {
  readonly name: string;
  readonly served: boolean;
  readonly storage: boolean;
  readonly deprecated?: boolean;
  readonly deprecationWarning?: string;
  readonly schema?: Validation;
}

interface WebhookClientConfig {
  readonly url?: string;
  readonly caBundle?: string;
  readonly service?: {
    readonly namespace: string;
    readonly name: string;
    readonly path?: string;
    readonly port?: number;
  };
}

interface CrdStatus {
  readonly acceptedNames?: CrdNames;
  /** Null on a CRD that has just been created. */
  readonly conditions?:
    | readonly {
        readonly type: string;
        readonly status: string;
        readonly reason?: string;
        readonly message?: string;
        readonly lastTransitionTime?: string;
      }[]
    | null;
  readonly storedVersions?: readonly string[];
}

/** An `apiextensions.k8s.io/v1` CustomResourceDefinition, as on the wire. */
export interface Crd extends KubeObject {
  readonly metadata: ObjectMeta;
  readonly spec: {
    readonly group: string;
    readonly names: CrdNames;
    readonly scope: string;
    readonly versions: readonly CrdVersion[];
    readonly conversion?: {
      readonly strategy: string;
      readonly webhook?: {
        readonly clientConfig?: WebhookClientConfig;
        readonly conversionReviewVersions?: readonly string[];
      };
    };
    readonly preserveUnknownFields?: boolean;
  };
  readonly status?: CrdStatus;
}

/** An `apiextensions.k8s.io/v1beta1` CustomResourceDefinition, from a server or a file. */
export interface V1beta1Crd extends KubeObject {
  readonly metadata?: ObjectMeta & { readonly selfLink?: string };
  readonly spec: VersionParts<{ readonly JSONPath: string }> & {
    readonly group: string;
    readonly names: CrdNames;
    readonly scope?: string;
    readonly version?: string;
    readonly versions?: readonly (Partial<CrdVersion<{ readonly JSONPath: string }>> & { readonly name: string })[];
    readonly validation?: Validation;
    readonly conversion?: {
      readonly strategy?: string;
      readonly webhookClientConfig?: WebhookClientConfig;
      readonly conversionReviewVersions?: readonly string[];
    };
    readonly preserveUnknownFields?: boolean;
  };
  readonly status?: CrdStatus;
}
