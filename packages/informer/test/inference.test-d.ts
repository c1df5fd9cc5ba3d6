import { edit, kind, type Client, type Wire } from "@kubeloom/client";
import type {
  V1CustomResourceDefinitionVersion,
  V1JSONSchemaProps,
  V1Lease,
  V1LimitRangeItem,
  V1Pod,
} from "@kubernetes/client-node";
import { expectTypeOf } from "vitest";
import { createInformer, InformerPool } from "../src/index.ts";

declare const client: Client;
const Pod = kind<V1Pod>({ apiVersion: "v1", kind: "Pod" });

// Objects and index names are inferred.
const pods = createInformer(client, Pod, {
  indexes: { node: (pod) => (pod.spec?.nodeName ? [pod.spec.nodeName] : []) },
});
expectTypeOf(pods.byIndex("node", "n1")).toEqualTypeOf<Wire<V1Pod>[]>();
// @ts-expect-error There is no such index.
pods.byIndex("zone", "a");
// @ts-expect-error There is no such index.
pods.subscribe(() => {}, { index: "zone", value: "a" });
pods.addIndex("zone", () => []).byIndex("zone", "a");
new InformerPool(client)
  .lease(Pod, { indexes: { phase: (pod) => [pod.status?.phase ?? ""] } })
  .byIndex("phase", "Running");

// Only an update has `previous`.
pods.subscribe((event) => {
  if (event.type === "update") expectTypeOf(event.previous).toEqualTypeOf<Wire<V1Pod>>();
  else expectTypeOf(event.previous).toBeUndefined();
});

// A transform changes what is cached.
const slim = createInformer(client, Pod, {
  transform: (pod) => ({ metadata: pod.metadata, node: pod.spec?.nodeName }),
});
expectTypeOf(slim.list()[0]!.node).toEqualTypeOf<string | undefined>();

// A plain literal gives unstructured objects.
expectTypeOf(createInformer(client, { apiVersion: "v1", kind: "Pod" }).get("a/b")?.spec).toBeUnknown();

// Wire types have strings for dates and the wire's names, and are read-only until edited.
declare const pod: Wire<V1Pod>;
expectTypeOf(pod.metadata?.creationTimestamp).toEqualTypeOf<string | undefined>();
expectTypeOf<NonNullable<Wire<V1Lease>["spec"]>["renewTime"]>().toEqualTypeOf<string | undefined>();
expectTypeOf<Wire<V1LimitRangeItem>>().toHaveProperty("default");
expectTypeOf<"$ref" | "$schema" | "enum" | "x-kubernetes-list-type">().toExtend<keyof Wire<V1JSONSchemaProps>>();
expectTypeOf<Wire<V1CustomResourceDefinitionVersion>>().toHaveProperty("schema");
// @ts-expect-error A cached object is frozen.
pod.spec!.nodeName = "n2";
const draft = edit(pod);
draft.spec!.containers.push({ name: "sidecar" });
await client.resource(Pod).update(draft);

// `select` narrows the type, and takes only paths that exist.
const placed = createInformer(client, Pod, {
  select: ["spec.nodeName", "spec.containers[].image", "metadata.labels.app.kubernetes.io/name", "status.conditions"],
  indexes: { node: ({ spec }) => [spec?.nodeName ?? ""] },
});
const selected = placed.byIndex("node", "n1")[0]!;
expectTypeOf(selected.spec!.containers[0]!.image).toEqualTypeOf<string | undefined>();
expectTypeOf(selected.metadata?.uid).toEqualTypeOf<string | undefined>();
expectTypeOf(selected.metadata?.labels?.app).toEqualTypeOf<string | undefined>();
expectTypeOf(selected.status!.conditions![0]!.type).toEqualTypeOf<string>();
expectTypeOf<keyof NonNullable<typeof selected.spec>>().toEqualTypeOf<"nodeName" | "containers">();
expectTypeOf(selected.spec!.containers[0]!).not.toHaveProperty("name");
expectTypeOf(selected.metadata!).not.toHaveProperty("annotations");
// @ts-expect-error There is no such field.
createInformer(client, Pod, { select: ["spec.nodeName", "spec.nodename"] });
// @ts-expect-error A list is entered with [].
createInformer(client, Pod, { select: ["spec.containers.image"] });
// @ts-expect-error This is no list.
createInformer(client, Pod, { select: ["spec.nodeName[]"] });
// @ts-expect-error There is no such field.
createInformer(client, Pod, { select: ["spek.nodeName"] });
createInformer(client, { apiVersion: "example.com/v1", kind: "Widget" }, { select: ["spec.parts[].id"] });
new InformerPool(client).configure(Pod, { select: ["status.phase"] });
// @ts-expect-error There is no such field.
new InformerPool(client).configure(Pod, { select: ["status.phaze"] });
