import { Client } from "@kubeloom/client";
import { startKcp } from "@kubeloom/testing";
import { onTestFinished } from "vitest";

export const ConfigMap = { apiVersion: "v1", kind: "ConfigMap" };
export const Widget = { apiVersion: "example.com/v1", kind: "Widget" };
/** Cluster-scoped, and with a name that ends as a list's does. */
export const AllowList = { apiVersion: "example.com/v1", kind: "AllowList" };

function crd(kind, scope) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.example.com` },
    spec: {
      group: "example.com",
      scope,
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  };
}

export function startShards(shards) {
  return startKcp({ shards, crds: [crd("Widget", "Namespaced"), crd("AllowList", "Cluster")], claims: ["configmaps"] });
}

/** A client that closes with the test. */
export function clientFor({ ca, token }, server) {
  const client = new Client({ server, ca, token });
  onTestFinished(() => client.close());
  return client;
}

/** A new logical cluster, with a client of its own that no cache knows of. */
export async function workspace(kcp, shard = 0) {
  const name = await kcp.createCluster({ shard });
  const client = clientFor(kcp, kcp.clusterUrl(name));
  const put = (type, key, fields = {}) => {
    const [object, namespace] = key.split("/").reverse();
    return client.resource(type).create({ ...fields, metadata: { namespace, name: object, ...fields.metadata } });
  };
  return { name, client, put };
}

export function names(objects) {
  return objects.map(({ metadata }) => metadata.name).sort();
}

export const byColor = (widget) => (widget.color ? [widget.color] : []);
