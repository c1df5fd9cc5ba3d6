import type { ObjectMeta } from "@kubeloom/client";
import { parseJson } from "@kubeloom/client/internal";
import { fields, invalid, mapOf, text } from "../shape.ts";
import type { Attributes, CloudEvent } from "./event.ts";

const PREFIX = "cloudevents.open-cluster-management.io/";
const TRACING_PREFIX = "logging.open-cluster-management.io/";

/** On the agent: the source that a resource came from. */
export const SOURCE_LABEL = `${PREFIX}originalsource`;
export const DATA_TYPE_ANNOTATION = `${PREFIX}datatype`;
/** On the source: the sequence id of the latest status. */
export const SEQUENCE_ANNOTATION = `${PREFIX}sequenceid`;
/** Given to the source: the least version that a resource is to have. */
export const VERSION_ANNOTATION = `${PREFIX}resourceversion`;

/** MQTT's limit on a property. */
export const MAX_ATTRIBUTE_BYTES = 65_535;

const strings = mapOf(text);
const receivedShape = fields({ name: text, creationTimestamp: text, labels: strings, annotations: strings });

/** Neither CloudEvents nor MQTT allows these in an attribute, and JSON.stringify leaves some of them in. */
const FORBIDDEN = /[\p{Cc}\p{Noncharacter_Code_Point}]/gu;

/** Each UTF-16 code unit as a JSON escape. */
export function unicodeEscapes(characters: string): string {
  return characters.replaceAll(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function attributeJson(value: unknown): string {
  return JSON.stringify(value).replaceAll(FORBIDDEN, unicodeEscapes);
}

function tracingAnnotations(annotations: ObjectMeta["annotations"] = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith(TRACING_PREFIX)));
}

/** The attributes that every event about one resource has. */
export function resourceAttributes(metadata: ObjectMeta): Attributes & { readonly metadata: string } {
  return {
    clustername: metadata.namespace,
    resourceid: metadata.uid,
    resourceversion: String(metadata.generation ?? 0),
    metadata: attributeJson({ ...metadata, generation: metadata.generation || undefined }),
    logtracing: attributeJson(tracingAnnotations(metadata.annotations)),
  };
}

/** The part of an event's metadata that its sender decides. The rest comes from attributes, or is local. */
export function metadataOf({ attributes }: CloudEvent): ObjectMeta {
  const parse = (name: string): unknown =>
    parseJson(attributes[name] || "{}", `The attribute ${name}`, "INVALID") ?? {};
  const { name, creationTimestamp, labels, annotations } = receivedShape(parse("metadata"), "metadata", false);
  if (name?.includes("/")) throw invalid("metadata.name", "must not hold a slash");
  const traced = tracingAnnotations(strings(parse("logtracing"), "logtracing", false));
  return { name, creationTimestamp, labels, annotations: { ...annotations, ...traced } };
}
