import { connect } from "@kubeloom/client";
import { onTestFinished, vi } from "vitest";
import { CrdController } from "../src/index.ts";

export const V1 = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
export const V1BETA1 = "/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions";

let groups = 0;
export const freshGroup = () => `g${groups++}.example.com`;

export function versionsOf(served, unserved = []) {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return [...served, ...unserved]
    .toSorted((a, b) => a.localeCompare(b, "en"))
    .map((name, at) => ({ name, served: served.includes(name), storage: at === 0, schema }));
}

export function crdOf(group, kind, { versions = versionsOf(["v1"]), names = {}, metadata = {} } = {}) {
  const plural = names.plural ?? `${kind.toLowerCase()}s`;
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}`, ...metadata },
    spec: { group, scope: "Cluster", names: { kind, plural, ...names }, versions },
  };
}

export async function remove(cluster, name) {
  const path = `${V1}/${name}`;
  await cluster.request("DELETE", path);
  const isGone = async () => (await cluster.request("GET", path).catch(({ status }) => status)) === 404;
  await vi.waitUntil(isGone, 20_000);
}

/** A controller that is closed with the test, and what it tells, as "type name". */
export async function observe({ kubeconfig }, options = {}) {
  const client = await connect({ kubeconfig });
  const errors = [];
  const crds = new CrdController(client, { onError: (error) => errors.push(error), ...options });
  onTestFinished(() => client.close());
  const events = [];
  crds.subscribe(({ type, key }) => events.push(`${type} ${key}`));
  return { client, crds, events, errors };
}
