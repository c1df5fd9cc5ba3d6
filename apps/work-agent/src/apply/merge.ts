import type { ObjectMeta, OwnerReference, Unstructured } from "@kubeloom/client";
import { isObject, type JsonObject } from "@kubeloom/client/internal";
import type { ResourceMeta } from "@kubeloom/manifest-work";
import { fieldOf, without } from "../json.ts";
import { InvalidManifest } from "./targets.ts";

type Labels = Readonly<Record<string, string>>;
/** From the wanted content and the live content to what is stored. Content is all but metadata and status. */
type Merge = (wanted: JsonObject, live: JsonObject, metadata: ObjectMeta) => JsonObject;

const DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class";
const JOB_LABELS = ["controller-uid", "job-name"].flatMap((label) => [label, `batch.kubernetes.io/${label}`]);

const objectOrEmpty = (value: unknown): JsonObject => (isObject(value) ? value : {});
const pick = (value: unknown, ...keys: readonly string[]): JsonObject =>
  Object.fromEntries(Object.entries(objectOrEmpty(value)).filter(([key]) => keys.includes(key)));

export const contentOf = (object: Unstructured): JsonObject => without(object, "metadata", "status");

const metadataOnly: Merge = (_, live) => live;

/** The cluster fills in these fields of the spec, and refuses to have them cleared. */
const keepInSpec =
  (...keys: readonly string[]): Merge =>
  (wanted, live) => ({
    ...wanted,
    spec: { ...pick(live.spec, ...keys), ...objectOrEmpty(wanted.spec) },
  });

const keepCaBundles: Merge = (wanted, live) => {
  if (!Array.isArray(wanted.webhooks) || !Array.isArray(live.webhooks)) return wanted;
  const before = new Map(live.webhooks.map((hook) => [fieldOf(hook, "name"), fieldOf(hook, "clientConfig")]));
  const webhooks = wanted.webhooks.map(objectOrEmpty).map((hook) => ({
    ...hook,
    clientConfig: { ...pick(before.get(hook.name), "caBundle"), ...objectOrEmpty(hook.clientConfig) },
  }));
  return { ...wanted, webhooks };
};

function withData(wanted: JsonObject, live: JsonObject, kept: JsonObject): JsonObject {
  const data = { ...kept, ...objectOrEmpty(wanted.data) };
  return { ...pick(live, "immutable"), ...without(wanted, "data"), ...(Object.keys(data).length > 0 && { data }) };
}

/** By group and kind. Every other kind has its content replaced. */
const MERGES: Readonly<Record<string, Merge>> = {
  "/Namespace": metadataOnly,
  "/Pod": metadataOnly,
  "/ServiceAccount": metadataOnly,
  "/ConfigMap": (wanted, live, { labels, annotations }) => {
    // OpenShift injects these keys on request.
    const injected = [
      ...(labels?.["config.openshift.io/inject-trusted-cabundle"] === "true" ? ["ca-bundle.crt"] : []),
      ...(annotations?.["service.beta.openshift.io/inject-cabundle"] === "true" ? ["service-ca.crt"] : []),
    ];
    return withData(wanted, live, pick(live.data, ...injected));
  },
  "/Secret": (wanted, live) => {
    const filledIn = wanted.type === "kubernetes.io/service-account-token";
    return { ...withData(wanted, live, filledIn ? objectOrEmpty(live.data) : {}), type: wanted.type || "Opaque" };
  },
  "/PersistentVolume": keepInSpec("claimRef"),
  "/PersistentVolumeClaim": keepInSpec("volumeName", "storageClassName"),
  "batch/Job": (wanted, live) => {
    const template = objectOrEmpty(fieldOf(wanted.spec, "template"));
    const liveMetadata = fieldOf(fieldOf(live.spec, "template"), "metadata");
    const generated = pick(fieldOf(liveMetadata, "labels"), ...JOB_LABELS);
    const metadata = {
      ...objectOrEmpty(template.metadata),
      labels: { ...generated, ...objectOrEmpty(fieldOf(template.metadata, "labels")) },
    };
    return {
      ...wanted,
      spec: { ...pick(live.spec, "selector"), ...objectOrEmpty(wanted.spec), template: { ...template, metadata } },
    };
  },
  "rbac.authorization.k8s.io/ClusterRole": (wanted, live) =>
    wanted.aggregationRule ? { ...wanted, rules: live.rules } : wanted,
  "admissionregistration.k8s.io/MutatingWebhookConfiguration": keepCaBundles,
  "admissionregistration.k8s.io/ValidatingWebhookConfiguration": keepCaBundles,
};

const REPLACEABLE = new Set(["/Secret", "storage.k8s.io/StorageClass", "storage.k8s.io/CSIDriver"]);

const kindOf = ({ group, kind }: ResourceMeta): string => `${group}/${kind}`;

/** Whether a change to an immutable field is made by deleting the object and creating it again. */
export const isReplaceable = (meta: ResourceMeta): boolean => REPLACEABLE.has(kindOf(meta));

/** Foreign keys stay. A wanted key that ends in `-` removes the key before it. */
function mergeLabels(live: Labels | undefined, wanted: Labels | undefined): Labels | undefined {
  const merged = new Map(Object.entries(live ?? {}));
  for (const [key, value] of Object.entries(wanted ?? {})) {
    if (key.endsWith("-")) merged.delete(key.slice(0, -1));
    else merged.set(key, value);
  }
  return merged.size > 0 ? Object.fromEntries(merged) : undefined;
}

function mergeMetadata(
  base: ObjectMeta,
  live: ObjectMeta,
  wanted: ObjectMeta,
  owners: readonly OwnerReference[],
): ObjectMeta {
  const labels = mergeLabels(live.labels, wanted.labels);
  const annotations = mergeLabels(live.annotations, wanted.annotations);
  return {
    ...without(base, "labels", "annotations", "ownerReferences"),
    ...(labels && { labels }),
    ...(annotations && { annotations }),
    ...(owners.length > 0 && { ownerReferences: owners }),
  };
}

/** A Secret's `stringData` is never stored, so it is compared as `data`. */
function asStored(meta: ResourceMeta, manifest: Unstructured): Unstructured {
  if (kindOf(meta) !== "/Secret" || !isObject(manifest.stringData)) return manifest;
  const encoded = Object.entries(manifest.stringData).map(([key, value]) => {
    if (typeof value !== "string") throw new InvalidManifest(`Secret.stringData["${key}"] must be a string`);
    const bytes = Buffer.from(value).toString("base64");
    const inData = fieldOf(manifest.data, key);
    if (inData !== undefined && inData !== null && inData !== bytes)
      throw new InvalidManifest(`Secret.stringData["${key}"] conflicts with Secret.data["${key}"]`);
    return [key, bytes] as const;
  });
  return {
    ...without(manifest, "stringData"),
    data: { ...objectOrEmpty(manifest.data), ...Object.fromEntries(encoded) },
  };
}

export function objectToCreate(
  meta: ResourceMeta,
  manifest: Unstructured,
  owners: readonly OwnerReference[],
): Unstructured {
  const { metadata = {} } = manifest;
  return { ...asStored(meta, manifest), metadata: mergeMetadata(metadata, {}, metadata, owners) };
}

/** What the `Update` strategy makes of a live object. */
export function objectToUpdate(
  meta: ResourceMeta,
  manifest: Unstructured,
  live: Unstructured,
  owners: readonly OwnerReference[],
): Unstructured {
  const { metadata: before = {} } = live;
  let { metadata: wanted = {} } = manifest;
  // Which class is the default is the cluster's own choice.
  if (kindOf(meta) === "storage.k8s.io/StorageClass")
    wanted = {
      ...wanted,
      annotations: { ...wanted.annotations, ...(pick(before.annotations, DEFAULT_CLASS) as Labels) },
    };
  const content = contentOf(asStored(meta, manifest));
  const status = manifest.status ?? live.status;
  return {
    ...(MERGES[kindOf(meta)]?.(content, contentOf(live), wanted) ?? content),
    metadata: mergeMetadata(before, before, wanted, owners),
    ...(status !== undefined && { status }),
  };
}
