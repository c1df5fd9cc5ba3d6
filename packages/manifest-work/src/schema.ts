/** The part of OpenAPI that describes a work. */
export interface Schema {
  readonly type: "object" | "array" | "string" | "integer" | "boolean";
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly items?: Schema;
  readonly enum?: readonly string[];
  readonly pattern?: string;
  readonly default?: string;
  readonly "x-kubernetes-embedded-resource"?: true;
  readonly "x-kubernetes-preserve-unknown-fields"?: true;
}

const string: Schema = { type: "string" };
const integer: Schema = { type: "integer" };
const boolean: Schema = { type: "boolean" };
const list = (items: Schema): Schema => ({ type: "array", items });
const oneOf = (...values: string[]): Schema => ({ ...string, enum: values });
/** The first value is the default. */
const oneOfWithDefault = (...values: string[]): Schema => ({ ...oneOf(...values), default: values[0] });

function object(properties: Readonly<Record<string, Schema>>, ...required: string[]): Schema {
  return { type: "object", properties, ...(required.length > 0 && { required }) };
}

const identifier = object({ group: string, resource: string, namespace: string, name: string }, "resource", "name");
const dnsName: Schema = { ...string, pattern: "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$" };

const updateStrategy = object({
  type: oneOfWithDefault("Update", "CreateOnly", "ServerSideApply", "ReadOnly"),
  serverSideApply: object({
    force: boolean,
    fieldManager: { ...string, default: "work-agent", pattern: "^work-agent" },
    ignoreFields: list(
      object({
        condition: oneOfWithDefault("OnSpokePresent", "OnSpokeChange"),
        jsonPaths: list(string),
        jsonPointers: list(string),
        jqPathExpressions: list(string),
      }),
    ),
  }),
});

const feedbackRule = object(
  {
    type: oneOf("WellKnownStatus", "JSONPaths"),
    jsonPaths: list(object({ name: string, path: string, version: string }, "name", "path")),
  },
  "type",
);

const conditionRule = object(
  {
    condition: string,
    type: oneOf("WellKnownConditions", "CEL"),
    celExpressions: list(string),
    message: string,
    messageExpression: string,
  },
  "condition",
  "type",
);

/** The fields of a work's spec. Sources, agents and the CRD all check by it. */
export const WORK_SPEC_SCHEMA = object({
  workload: object({
    manifests: list({
      type: "object",
      "x-kubernetes-embedded-resource": true,
      "x-kubernetes-preserve-unknown-fields": true,
    }),
  }),
  manifestConfigs: list(
    object(
      {
        resourceIdentifier: identifier,
        updateStrategy,
        feedbackRules: list(feedbackRule),
        conditionRules: list(conditionRule),
        feedbackScrapeType: oneOfWithDefault("Poll", "Watch"),
      },
      "resourceIdentifier",
    ),
  ),
  deleteOption: object({
    propagationPolicy: oneOfWithDefault("Foreground", "Orphan", "SelectivelyOrphan"),
    selectivelyOrphans: object({ orphaningRules: list(identifier) }),
    ttlSecondsAfterFinished: integer,
  }),
  executor: object({
    subject: object(
      {
        type: oneOf("ServiceAccount"),
        serviceAccount: object({ namespace: dnsName, name: dnsName }, "namespace", "name"),
      },
      "type",
    ),
  }),
});
