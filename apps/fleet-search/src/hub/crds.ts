const text = { type: "string" };
const texts = { type: "array", items: text };
const textMap = { type: "object", additionalProperties: text };
const matching = (pattern: string): object => ({ type: "string", pattern });
const oneOf = (...values: string[]): object => ({ type: "string", enum: values });
const listOf = (items: object): object => ({ type: "array", items });
const fields = (properties: object, ...required: string[]): object => ({
  type: "object",
  properties,
  ...(required.length > 0 && { required }),
});
/** Karmada has further fields, which are kept. */
const open = (schema: object): object => ({ ...schema, "x-kubernetes-preserve-unknown-fields": true });

const secretRef = fields({ namespace: text, name: text });
const labelValue = { ...matching("^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$"), maxLength: 63 };
const requirements = (key: object, operator: object): object =>
  listOf(fields({ key, operator, values: texts }, "key", "operator"));
const conditions = listOf(open(fields({ type: text, status: oneOf("True", "False", "Unknown") }, "type", "status")));

const cluster = {
  metadata: fields({ name: { ...matching("^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"), maxLength: 48 } }),
  spec: open({
    ...fields(
      {
        syncMode: oneOf("Push", "Pull"),
        apiEndpoint: matching("^(https?://[^/@?#]+(/[^?#]*)?)?$"),
        secretRef,
        insecureSkipTLSVerification: { type: "boolean" },
        proxyURL: matching("^((https?|socks5)://.+)?$"),
        proxyHeader: textMap,
        provider: labelValue,
        region: labelValue,
        zone: labelValue,
        zones: listOf(labelValue),
      },
      "syncMode",
    ),
    not: { required: ["zone", "zones"] },
  }),
};

const registry = {
  spec: fields(
    {
      targetCluster: fields({
        clusterNames: texts,
        exclude: texts,
        labelSelector: fields({
          matchLabels: textMap,
          matchExpressions: requirements(text, oneOf("In", "NotIn", "Exists", "DoesNotExist")),
        }),
        fieldSelector: fields({
          matchExpressions: requirements(oneOf("provider", "region", "zone"), oneOf("In", "NotIn")),
        }),
      }),
      resourceSelectors: listOf(fields({ apiVersion: text, kind: text, namespace: text }, "apiVersion", "kind")),
      backendStore: fields({ openSearch: fields({ addresses: listOf(matching("^https?://.+")), secretRef }) }),
    },
    "resourceSelectors",
  ),
};

export interface HubCrd {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string };
  readonly spec: {
    readonly group: string;
    readonly scope: string;
    readonly names: { readonly kind: string; readonly plural: string };
    readonly versions: readonly { readonly name: string; readonly served: boolean }[];
  };
}

function crd(group: string, kind: string, plural: string, properties: object, condition: string): HubCrd {
  const version = {
    name: "v1alpha1",
    served: true,
    storage: true,
    subresources: { status: {} },
    schema: { openAPIV3Schema: fields({ ...properties, status: open(fields({ conditions })) }, "spec") },
    additionalPrinterColumns: [
      { name: condition, type: "string", jsonPath: `.status.conditions[?(@.type=="${condition}")].status` },
      { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ],
  };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Cluster", names: { kind, plural }, versions: [version] },
  };
}

/** For a hub without Karmada, which serves these kinds from API servers of its own. */
export const HUB_CRDS: readonly HubCrd[] = [
  crd("cluster.karmada.io", "Cluster", "clusters", cluster, "Ready"),
  crd("search.karmada.io", "ResourceRegistry", "resourceregistries", registry, "Synced"),
];
