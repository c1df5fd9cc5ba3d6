import { kind, type Client, type Wire } from "@kubeloom/client";
import { createInformer, InformerPool } from "@kubeloom/informer";
import type { V1ConfigMap, V1Deployment } from "@kubernetes/client-node";
import { expectTypeOf } from "vitest";
import { anyOf, changed, Controller, generationChanged, patchStatus } from "../src/index.ts";

declare const client: Client;
const ConfigMap = kind<V1ConfigMap>({ apiVersion: "v1", kind: "ConfigMap" });
const Deployment = kind<V1Deployment>({ apiVersion: "apps/v1", kind: "Deployment" });
const pool = new InformerPool(client);
const lease = pool.lease(ConfigMap, { indexes: { name: ({ metadata }) => [metadata?.name ?? ""] } });
const informer = createInformer(client, ConfigMap);
const reconcile = (): void => {};

// A kind, a lease and an informer each give their type to filters and mappers.
const ofKind = new Controller({ pool, for: ConfigMap, filter: ({ object }) => !object.data?.skip, reconcile });
const ofLease = new Controller({ name: "a", for: lease, filter: ({ object }) => !object.data?.skip, reconcile });
const ofInformer = new Controller({ name: "b", for: informer, filter: changed(({ data }) => data), reconcile });
expectTypeOf(ofKind).toEqualTypeOf<Controller<Wire<V1ConfigMap>>>();
expectTypeOf(ofLease).toEqualTypeOf<Controller<Wire<V1ConfigMap>>>();
expectTypeOf(ofInformer).toEqualTypeOf<Controller<Wire<V1ConfigMap>>>();

ofKind.watch(ConfigMap, (object) => object.data?.key);
ofKind.watch(lease, (object) => object.data?.key, { filter: ({ previous }) => !previous?.data });
ofKind.watch(informer, (object) => object.data?.key, { filter: generationChanged });
ofKind.owns(lease, { filter: ({ object }) => object.immutable === true, optional: true });
// @ts-expect-error A ConfigMap has no spec.
ofKind.watch(lease, ({ spec }) => String(spec));

// @ts-expect-error The result is { retry: true }.
new Controller({ name: "c", reconcile: () => ({ requeue: true }) }).trigger("a");

// A status update names some fields, and may remove them.
declare const deployment: Wire<V1Deployment>;
await patchStatus(client.resource(Deployment), deployment, () => ({ replicas: 1, conditions: null }));
// @ts-expect-error It must still be a number.
await patchStatus(client.resource(Deployment), deployment, () => ({ replicas: "1" }));

// A ready-made filter does not take the type away from one beside it.
export const filtered = new Controller({
  pool,
  for: Deployment,
  filter: anyOf(
    generationChanged,
    changed((d) => d.status?.replicas),
  ),
  reconcile,
});
