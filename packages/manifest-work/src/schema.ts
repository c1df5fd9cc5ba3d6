import { boolean, integer, list, object, oneOf, string, type Schema } from "@kubeloom/schema";

/** The first value is the default. */
function oneOfWithDefault(...values: string[]): Schema {
  return { ...oneOf(...values), default: values[0] };
}

const identifier = object(
  { group: string, resource: string, namespace: string, name: string },
  { required: ["resource", "name"] },
);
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
    jsonPaths: list(object({ name: string, path: string, version: string }, { required: ["name", "path"] })),
  },
  { required: ["type"] },
);

const conditionRule = object(
  {
    condition: string,
    type: oneOf("WellKnownConditions", "CEL"),
    celExpressions: list(string),
    message: string,
    messageExpression: string,
  },
  { required: ["condition", "type"] },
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
      { required: ["resourceIdentifier"] },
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
        serviceAccount: object({ namespace: dnsName, name: dnsName }, { required: ["namespace", "name"] }),
      },
      { required: ["type"] },
    ),
  }),
});
