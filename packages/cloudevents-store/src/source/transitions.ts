import { KubeError, type ObjectMeta } from "@kubeloom/client";
import { objectKey } from "@kubeloom/indexer";
import { share } from "@kubeloom/informer/internal";
import type { Codec } from "../protocol/codec.ts";
import { MAX_VERSION } from "../protocol/event.ts";
import { resourceId } from "../protocol/ids.ts";
import {
  MAX_ATTRIBUTE_BYTES,
  resourceAttributes,
  SEQUENCE_ANNOTATION,
  VERSION_ANNOTATION,
} from "../protocol/metadata.ts";
import { fields, invalid, mapOf, matching, text } from "../shape.ts";
import { generationOf, isDeleting, wholeSeconds, withMetadata, type Resource } from "../store/resource.ts";
import type { SourceRecord } from "./journal.ts";

/** Leaves room for what the agent adds before it sends the metadata back. */
const MAX_METADATA_BYTES = MAX_ATTRIBUTE_BYTES - 2048;

const DNS_LABEL = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
const WORD = "[A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?";
const dnsLabel = matching(new RegExp(`^${DNS_LABEL}$`), "up to 63 lower-case letters, digits and inner dashes");
const qualifiedName = matching(
  new RegExp(`^(${DNS_LABEL}(\\.${DNS_LABEL})*/)?${WORD}$`),
  "a qualified name, such as example.com/key",
);
const labelValue = matching(
  new RegExp(`^(${WORD})?$`),
  "up to 63 letters, digits and inner dashes, dots or underscores",
);
const ignored = (): undefined => undefined;
const metadataShape = fields(
  {
    name: dnsLabel,
    namespace: dnsLabel,
    labels: mapOf(labelValue, qualifiedName),
    annotations: mapOf(text, qualifiedName),
    // These are in an object that was read back, and are not the writer's to set.
    uid: ignored,
    resourceVersion: ignored,
    generation: ignored,
    creationTimestamp: ignored,
    deletionTimestamp: ignored,
    finalizers: ignored,
    managedFields: ignored,
  },
  ["name", "namespace"],
);

export function sequenceOf(object: Resource): string | undefined {
  return object.metadata?.annotations?.[SEQUENCE_ANNOTATION];
}

export function withSequence(
  annotations: ObjectMeta["annotations"],
  sequence: string | undefined,
): ObjectMeta["annotations"] {
  const { [SEQUENCE_ANNOTATION]: _, ...others } = annotations ?? {};
  if (sequence !== undefined) return { ...others, [SEQUENCE_ANNOTATION]: sequence };
  return Object.keys(others).length > 0 ? others : undefined;
}

/** What a source would store of a resource that it is given, before it has a version. Throws INVALID, naming the field. */
export function checkResource<T extends Resource>(codec: Codec<T>, resource: Resource): T {
  const { name, namespace, labels, annotations } = metadataShape(resource.metadata ?? {}, "metadata", true);
  const metadata = { name, namespace, labels, annotations: withSequence(annotations, undefined) };
  if (Buffer.byteLength(resourceAttributes(metadata).metadata) > MAX_METADATA_BYTES)
    throw invalid("metadata", `must not be over ${MAX_METADATA_BYTES} bytes`);
  const version = annotations?.[VERSION_ANNOTATION] ?? "0";
  if (!/^\d+$/.test(version) || Number(version) > MAX_VERSION)
    throw invalid(`metadata.annotations["${VERSION_ANNOTATION}"]`, `must be a whole number up to ${MAX_VERSION}`);
  return { apiVersion: codec.apiVersion, kind: codec.kind, metadata, spec: codec.checkSpec(resource.spec) } as T;
}

export function idFor(source: string, codec: Codec<Resource>, { metadata }: Resource): string {
  return resourceId(source, codec.resource, metadata!.namespace!, metadata!.name!);
}

/** The record after a checked resource is applied, or undefined if that changes nothing. */
export function applied<T extends Resource>(
  uid: string,
  wanted: T,
  record: SourceRecord<T> | undefined,
): SourceRecord<T> | undefined {
  const key = objectKey(wanted);
  const stored = record?.removedAt === undefined ? record?.object : undefined;
  // Ids join their parts with dashes, so "a-b" and "c" give the same one as "a" and "b-c".
  if (stored && objectKey(stored) !== key)
    throw new KubeError(
      "CONFLICT",
      `Cannot apply "${key}": it would have the same id as "${objectKey(stored)}". Rename it.`,
    );
  if (stored && isDeleting(stored)) throw new KubeError("CONFLICT", `Cannot apply "${key}": it is being deleted.`);
  const { labels, annotations } = wanted.metadata!;
  // A new resource goes on from the version and sequence id of a deleted one, so that nothing of that can pass for new.
  const own = { labels, annotations: withSequence(annotations, record && sequenceOf(record.object)) };
  // `share` gives `stored` itself if nothing differs.
  const object = stored
    ? share({ ...withMetadata(stored, own), spec: wanted.spec }, stored)
    : withMetadata(wanted, { ...own, uid, creationTimestamp: wholeSeconds(Date.now()) });
  if (object === stored) return undefined;
  const lastGeneration = record ? generationOf(record.object) : 0;
  const leastAskedFor = Number(annotations?.[VERSION_ANNOTATION] ?? 0);
  const generation = Math.max(lastGeneration + 1, leastAskedFor);
  if (generation > MAX_VERSION)
    throw new KubeError("LIMIT_EXCEEDED", `Cannot apply "${key}": its version would pass ${MAX_VERSION}.`);
  return { object: withMetadata(object, { generation }), acknowledged: stored ? record!.acknowledged : 0 };
}

/** The record once its deletion has begun. */
export function deleting<T extends Resource>(record: SourceRecord<T>): SourceRecord<T> {
  const deletionTimestamp = record.object.metadata?.deletionTimestamp ?? wholeSeconds(Date.now());
  return { ...record, object: withMetadata(record.object, { deletionTimestamp }) };
}

/** The tombstone that takes the place of a record. */
export function removed<T extends Resource>(record: SourceRecord<T>): SourceRecord<T> {
  const { name, namespace, uid, generation, deletionTimestamp } = deleting(record).object.metadata!;
  const annotations = withSequence(undefined, sequenceOf(record.object));
  const metadata: ObjectMeta = { name, namespace, uid, generation, deletionTimestamp, annotations };
  return { object: { metadata } as T, acknowledged: 0, removedAt: Date.now() };
}

/** Whether the agent has yet to show that it holds this version, or has yet to confirm its deletion. */
export function isPending({ object, acknowledged, removedAt }: SourceRecord<Resource>): boolean {
  return removedAt === undefined && (isDeleting(object) || acknowledged < generationOf(object));
}
