import { kind, type KubeObject } from "@kubeloom/client";
import type { Condition } from "@kubeloom/controller";

export interface Website extends KubeObject {
  spec: { image: string; replicas: number };
  status?: { conditions?: readonly Condition[] };
}

export const Website = kind<Website>({ apiVersion: "example.com/v1", kind: "Website" });

const anything = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
const spec = {
  type: "object",
  required: ["image"],
  properties: { image: { type: "string" }, replicas: { type: "integer", default: 1 } },
};
const schema = { openAPIV3Schema: { type: "object", required: ["spec"], properties: { spec, status: anything } } };

export const websiteCrd = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "websites.example.com" },
  spec: {
    group: "example.com",
    scope: "Namespaced",
    names: { kind: "Website", plural: "websites" },
    versions: [{ name: "v1", served: true, storage: true, subresources: { status: {} }, schema }],
  },
};
