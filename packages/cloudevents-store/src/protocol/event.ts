import { randomUUID } from "node:crypto";
import { parseJson } from "@kubeloom/client/internal";
import { invalid, parseTime } from "../shape.ts";

/** The highest `resourceversion`: peers read it as a signed 32-bit integer. */
export const MAX_VERSION = 2 ** 31 - 1;

export const RESYNC_REQUEST = "resync_request";
export const RESYNC_RESPONSE = "resync_response";

export type Attributes = Readonly<Record<string, string | undefined>>;

export interface CloudEvent {
  /** Context attributes and extensions, in their string form. */
  readonly attributes: Attributes;
  /** JSON text. */
  readonly data?: string | undefined;
}

/** An event whose envelope has been checked. */
export interface Envelope extends CloudEvent {
  readonly id: string;
  readonly source: string;
  readonly time: number | undefined;
  readonly dataType: string;
  readonly part: "spec" | "status";
  readonly action: string;
}

/**
 * - `malformed`, `oversized`: it breaks the protocol or its limits.
 * - `misaddressed`: it is for another cluster, source or type, or is about a resource that is not its sender's.
 * - `duplicate`, `stale`: it holds nothing new, or is older than what is stored.
 * - `conflict`: it does not fit the resource's state here.
 * - `unknown`: it is about a resource of which the source has no record.
 */
export type DropReason = "malformed" | "oversized" | "misaddressed" | "duplicate" | "stale" | "conflict" | "unknown";

/** Thrown to drop an event, which `onDrop` then hears of. The message holds none of its data. */
export class DropError extends Error {
  override readonly name = "DropError";
  readonly reason: DropReason;

  constructor(reason: DropReason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export function createEvent(source: string, type: string, extensions: Attributes, data?: unknown): CloudEvent {
  return {
    attributes: { specversion: "1.0", id: randomUUID(), source, type, time: new Date().toISOString(), ...extensions },
    data: data === undefined ? undefined : JSON.stringify(data),
  };
}

export function requiredAttribute({ attributes }: CloudEvent, name: string): string {
  const value = attributes[name];
  if (!value) throw invalid(`The attribute ${name}`, "is missing");
  return value;
}

export function openEnvelope(event: CloudEvent): Envelope {
  const { attributes, data } = event;
  if (attributes.specversion !== "1.0") throw invalid("The attribute specversion", "must be 1.0");
  const [, dataType, part, action] = /^(.+)\.(spec|status)\.([^.]+)$/.exec(requiredAttribute(event, "type")) ?? [];
  if (!dataType || !action) throw invalid("The attribute type", "must end in spec or status, and an action");
  const time = attributes.time ? parseTime(attributes.time, "The attribute time") : undefined;
  const id = requiredAttribute(event, "id");
  const source = requiredAttribute(event, "source");
  return { attributes, data, id, source, time, dataType, part: part as Envelope["part"], action };
}

export function versionOf(event: CloudEvent): number {
  const value = requiredAttribute(event, "resourceversion");
  if (!/^[+-]?\d+$/.test(value) || Number(value) > MAX_VERSION || Number(value) < -MAX_VERSION - 1)
    throw invalid("The attribute resourceversion", "must be a 32-bit integer");
  return Number(value);
}

export function dataOf({ data }: CloudEvent): unknown {
  if (data === undefined) throw invalid("The data", "is missing");
  return parseJson(data, "The data", "INVALID");
}
