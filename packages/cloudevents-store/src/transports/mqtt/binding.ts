import { parseJson } from "@kubeloom/client/internal";
import type { IPublishPacket } from "mqtt";
import { DropError, type CloudEvent } from "../../protocol/event.ts";
import { MAX_ATTRIBUTE_BYTES } from "../../protocol/metadata.ts";
import { invalid, mapping, text } from "../../shape.ts";

type Properties = NonNullable<IPublishPacket["properties"]>;

const PREFIX = "ce-";
/** The headers and the content type. */
const PACKET_OVERHEAD_BYTES = 32;
/** An identifier, two lengths and the prefix. */
const PROPERTY_OVERHEAD_BYTES = 8;
const utf8 = new TextDecoder("utf-8", { fatal: true });

interface Message {
  readonly payload: Buffer;
  readonly properties: Properties;
  /** No less than the size of the packet without its topic. */
  readonly bytes: number;
}

/** In binary mode: the attributes are properties, and the data is the payload. */
export function toMessage({ attributes, data }: CloudEvent): Message {
  const payload = Buffer.from(data ?? "");
  const userProperties: Record<string, string> = {};
  let bytes = payload.length + PACKET_OVERHEAD_BYTES;
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    const size = Buffer.byteLength(value);
    if (size > MAX_ATTRIBUTE_BYTES) throw new DropError("oversized", `The attribute ${name} is too long for MQTT.`);
    // A broker hangs up on a client that sends one.
    if (/[\p{Cc}\p{Noncharacter_Code_Point}]/u.test(value))
      throw new DropError("malformed", `The attribute ${name} holds a control character.`);
    userProperties[PREFIX + name] = value;
    bytes += size + name.length + PROPERTY_OVERHEAD_BYTES;
  }
  return {
    payload,
    bytes,
    properties: data === undefined ? { userProperties } : { contentType: "application/json", userProperties },
  };
}

export function attributesOf({ userProperties = {} }: Properties = {}): Record<string, string> {
  const attributes = Object.create(null) as Record<string, string>;
  for (const [name, value] of Object.entries(userProperties))
    if (name.startsWith(PREFIX)) attributes[name.slice(PREFIX.length)] = Array.isArray(value) ? value.at(-1)! : value;
  return attributes;
}

function fromStructured(content: string): CloudEvent {
  const {
    data,
    data_base64: base64,
    ...members
  } = mapping(parseJson(content, "The event", "INVALID"), "The event", false);
  const attributes = Object.entries(members).flatMap(([name, value]) => {
    if (value === null) return [];
    if (typeof value === "object") throw invalid("An attribute", "is not a string, number or boolean");
    return [[name, String(value as string | number | boolean)] as const];
  });
  const json = data === undefined || data === null ? undefined : JSON.stringify(data);
  return {
    attributes: Object.fromEntries(attributes),
    data: base64 ? utf8.decode(Buffer.from(text(base64, "data_base64", false), "base64")) : json,
  };
}

/** Binary or structured mode. */
export function fromMessage(payload: Uint8Array, properties: Properties | undefined): CloudEvent {
  const content = utf8.decode(payload);
  if (/^application\/cloudevents\+json\b/i.test(properties?.contentType ?? "")) return fromStructured(content);
  return { attributes: attributesOf(properties), data: content || undefined };
}
