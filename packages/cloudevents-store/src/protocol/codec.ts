import { createHash } from "node:crypto";
import { isObject } from "@kubeloom/client/internal";
import { fields, listOf, mapping } from "../shape.ts";
import { wholeSeconds, type Resource } from "../store/resource.ts";
import { unicodeEscapes } from "./metadata.ts";

export interface ResourceType {
  /** `<group>.<version>.<resource>`, which starts the type of each event. */
  readonly dataType: string;
  readonly apiVersion: string;
  readonly kind: string;
  /** `plural.group`. It goes into resource ids. */
  readonly resource: string;
  /**
   * The agent puts it on each resource that is to be deleted, and confirms the deletion once a controller has taken it
   * off. So cleanup runs even for a resource that the agent has not seen since it started.
   */
  readonly finalizer?: string | undefined;
}

/** How one type of resource travels. A decoder throws to refuse an event, with a message that quotes no data. */
export interface Codec<T extends Resource> extends ResourceType {
  /** Checks what a source is asked to send, and returns the spec to store. */
  checkSpec(spec: unknown): T["spec"];
  encodeSpec(spec: T["spec"]): unknown;
  decodeSpec(data: unknown): T["spec"];
  encodeStatus(status: T["status"] | undefined): unknown;
  decodeStatus(data: unknown): T["status"];
  /** A status must have the same hash after it has been encoded and decoded. */
  hashStatus(status: T["status"] | undefined): string;
  /** The status that confirms a deletion. */
  confirmDeletion(status: T["status"] | undefined, cluster: string): T["status"];
  confirmsDeletion(status: T["status"]): boolean;
}

interface WithConditions {
  readonly conditions?: readonly { readonly type?: unknown; readonly status?: unknown }[] | undefined;
}

/** The part of a codec by which an agent confirms a deletion with the condition `Deleted=True`. */
export const byDeletedCondition = {
  confirmDeletion<Status>(status: Status | undefined, cluster: string): Status {
    const others = (status as WithConditions | undefined)?.conditions?.filter(({ type }) => type !== "Deleted") ?? [];
    const deleted = {
      type: "Deleted",
      status: "True",
      lastTransitionTime: wholeSeconds(Date.now()),
      reason: "ManifestsDeleted",
      message: `The manifests are deleted from the cluster ${cluster}`,
    };
    return { ...status, conditions: [...others, deleted] } as Status;
  },
  confirmsDeletion: (status: unknown): boolean =>
    (status as WithConditions).conditions?.some((each) => each.type === "Deleted" && each.status === "True") ?? false,
};

/** The SHA-256 of JSON text, with the further escapes that Go writes. */
export function hashJson(json: string): string {
  return createHash("sha256")
    .update(json.replaceAll(/[<>&\u2028\u2029]/g, unicodeEscapes))
    .digest("hex");
}

function sortKeys(_: string, value: unknown): unknown {
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

const statusShape = fields({ conditions: listOf(mapping) });

/** A codec for a type of your own, whose spec and status are JSON objects and travel as they are. */
export function jsonCodec<T extends Resource>(type: ResourceType): Codec<T> {
  const readSpec = (spec: unknown): T["spec"] => mapping(spec, "spec", false);
  const readStatus = (status: unknown): T["status"] => statusShape(status ?? {}, "status", false);
  return {
    ...type,
    ...byDeletedCondition,
    checkSpec: readSpec,
    encodeSpec: (spec) => spec,
    decodeSpec: readSpec,
    encodeStatus: (status) => status ?? {},
    decodeStatus: readStatus,
    hashStatus: (status) => hashJson(JSON.stringify(readStatus(status), sortKeys)),
  };
}
