import { boolean, defineCrd, list, map, object, oneOf, string } from "@kubeloom/schema";
import type { CrdVersion, DefinedCrd, Schema } from "@kubeloom/schema";

/** Karmada has further fields in these places, which are kept. */
const OPEN = { preserveUnknownFields: true };

function matching(pattern: string): Schema {
  return { ...string, pattern };
}

function matchExpressions(key: Schema, operator: Schema): Schema {
  return list(object({ key, operator, values: list(string) }, { required: ["key", "operator"] }));
}

/** The columns of `kubectl get`: the status of one condition, and the age. */
function columnsFor(condition: string): CrdVersion["additionalPrinterColumns"] {
  return [
    { name: condition, type: "string", jsonPath: `.status.conditions[?(@.type=="${condition}")].status` },
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
  ];
}

const secretRef = object({ namespace: string, name: string });
const labelValue = { ...matching("^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$"), maxLength: 63 };
const condition = object(
  { type: string, status: oneOf("True", "False", "Unknown") },
  { ...OPEN, required: ["type", "status"] },
);
const status = object({ conditions: list(condition) }, OPEN);

const clusterMetadata = object({ name: { ...matching("^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"), maxLength: 48 } });

const clusterSpec: Schema = {
  ...object(
    {
      syncMode: oneOf("Push", "Pull"),
      apiEndpoint: matching("^(https?://[^/@?#]+(/[^?#]*)?)?$"),
      secretRef,
      insecureSkipTLSVerification: boolean,
      proxyURL: matching("^((https?|socks5)://.+)?$"),
      proxyHeader: map(string),
      provider: labelValue,
      region: labelValue,
      zone: labelValue,
      zones: list(labelValue),
    },
    { ...OPEN, required: ["syncMode"] },
  ),
  // One or the other, never both.
  not: { required: ["zone", "zones"] },
};

const registrySpec = object(
  {
    targetCluster: object({
      clusterNames: list(string),
      exclude: list(string),
      labelSelector: object({
        matchLabels: map(string),
        matchExpressions: matchExpressions(string, oneOf("In", "NotIn", "Exists", "DoesNotExist")),
      }),
      fieldSelector: object({
        matchExpressions: matchExpressions(oneOf("provider", "region", "zone"), oneOf("In", "NotIn")),
      }),
    }),
    resourceSelectors: list(
      object({ apiVersion: string, kind: string, namespace: string }, { required: ["apiVersion", "kind"] }),
    ),
    backendStore: object({ openSearch: object({ addresses: list(matching("^https?://.+")), secretRef }) }),
  },
  { required: ["resourceSelectors"] },
);

const common = { version: "v1alpha1", scope: "Cluster", subresources: { status: {} } } as const;

/** For a hub without Karmada, which serves these kinds from API servers of its own. */
export const HUB_CRDS: readonly DefinedCrd[] = [
  defineCrd({
    ...common,
    group: "cluster.karmada.io",
    names: { kind: "Cluster", plural: "clusters" },
    schema: object({ metadata: clusterMetadata, spec: clusterSpec, status }, { required: ["spec"] }),
    additionalPrinterColumns: columnsFor("Ready"),
  }),
  defineCrd({
    ...common,
    group: "search.karmada.io",
    names: { kind: "ResourceRegistry", plural: "resourceregistries" },
    schema: object({ spec: registrySpec, status }, { required: ["spec"] }),
    additionalPrinterColumns: columnsFor("Synced"),
  }),
];
