/** A field that kube-apiserver selects one kind by, and that is not simply the value at the path of its name. */
export interface ServerField {
  readonly apiVersion: string;
  readonly kind: string;
  /** The first of these that has a value counts. */
  readonly paths: readonly (readonly string[])[];
  readonly whenAbsent: string;
}

const FIELDS = new Map<string, ServerField>([
  ["spec.hostNetwork", { apiVersion: "v1", kind: "Pod", paths: [["spec", "hostNetwork"]], whenAbsent: "false" }],
  ["spec.host", { apiVersion: "v1", kind: "Pod", paths: [["spec", "nodeName"]], whenAbsent: "" }],
  ["spec.unschedulable", { apiVersion: "v1", kind: "Node", paths: [["spec", "unschedulable"]], whenAbsent: "false" }],
  ["status.successful", { apiVersion: "batch/v1", kind: "Job", paths: [["status", "succeeded"]], whenAbsent: "0" }],
  [
    "source",
    { apiVersion: "v1", kind: "Event", paths: [["source", "component"], ["reportingComponent"]], whenAbsent: "" },
  ],
]);

export function serverField(name: string): ServerField | undefined {
  return FIELDS.get(name);
}
