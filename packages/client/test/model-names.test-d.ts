import type { V1ConfigMap, V1LimitRange, V1NetworkPolicy, V1NetworkPolicySpec } from "@kubernetes/client-node";
import { edit, kind, type Client, type KubeObject, type Resource } from "../src/index.ts";

declare const client: Client;
const policies = client.resource(kind<V1NetworkPolicy>({ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy" }));
const metadata = { namespace: "a", name: "b" };
const options = { fieldManager: "me" };

// The wire's names compile, in every verb.
const wire = { ingress: [{ from: [{ podSelector: {} }] }] };
await policies.create({ metadata, spec: wire });
await policies.update(edit(await policies.get("a/b")));
await policies.apply(await policies.get("a/b"), options);
await policies.apply({ metadata, spec: wire }, options);
await policies.patch("a/b", { spec: wire, metadata: { labels: null } });
await policies.patch("a/b", [{ op: "remove", path: "/spec/ingress" }]);

// A model's names compile in none, whether in a literal, a variable or a model.
const literal = { ingress: [{ _from: [{ podSelector: {} }], ports: [] }] };
declare const model: V1NetworkPolicySpec;
// @ts-expect-error `_from`
await policies.create({ metadata, spec: literal });
// @ts-expect-error `_from`
await policies.update({ metadata, spec: model });
// @ts-expect-error `_from`
await policies.apply({ metadata, spec: literal }, options);
// @ts-expect-error `_from`
await policies.apply({ metadata, spec: model }, options);
// @ts-expect-error `_from`
await policies.patch("a/b", { spec: { ingress: [{ _from: [] }] } });
const limits = [{ type: "Container", _default: { cpu: "1" } }];
// @ts-expect-error `_default`
await client.resource(kind<V1LimitRange>({ apiVersion: "v1", kind: "LimitRange" })).create({ spec: { limits } });

// The keys of data are the user's own.
const configMaps = client.resource(kind<V1ConfigMap>({ apiVersion: "v1", kind: "ConfigMap" }));
await configMaps.create({ metadata, data: { _default: "x" } });
await configMaps.patch("a/b", { data: { _default: "x" } });

// Code that is generic in the kind still compiles.
export async function relabel<T extends KubeObject>(resource: Resource<T>, object: T, patch: object): Promise<void> {
  await resource.apply(object, options);
  await resource.patch(object, patch);
  await resource.patch(object, { metadata: { labels: { a: "b" } } });
}
