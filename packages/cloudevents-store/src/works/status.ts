import type { JsonObject } from "@kubeloom/client/internal";
import type { WorkStatus } from "@kubeloom/manifest-work";
import { hashJson } from "../protocol/codec.ts";
import { flag, integer, invalid, mapping, parseTime, text, type Shape } from "../shape.ts";
import { wholeSeconds } from "../store/resource.ts";

// The hash is of a status as upstream's Go types would write it, with sorted keys. So these functions keep the known
// fields only, fill in those that Go always writes, and list them in alphabetical order.

function optional<T>(shape: Shape<T>, value: unknown, path: string): T | undefined {
  return value === undefined || value === null ? undefined : shape(value, path, false);
}

function mappingOrEmpty(value: unknown, path: string): JsonObject {
  return optional(mapping, value, path) ?? {};
}

/** Go reads half a surrogate pair as U+FFFD. */
const wellFormed: Shape<string> = (value, path) => text(value, path, false).toWellFormed();

function textOrEmpty(value: unknown, path: string): string {
  return optional(wellFormed, value, path) ?? "";
}

function list<T>(value: unknown, path: string, read: (item: JsonObject) => T): T[] | null {
  if (value === undefined || value === null) return null;
  if (!Array.isArray(value)) throw invalid(path, "must be a list");
  return value.map((item) => read(mappingOrEmpty(item, path)));
}

function unlessEmpty<T>(items: T[] | null): T[] | undefined {
  return items?.length ? items : undefined;
}

function condition(given: JsonObject): object {
  const time = given.lastTransitionTime ?? null;
  return {
    lastTransitionTime: time === null ? null : wholeSeconds(parseTime(time, "lastTransitionTime")),
    message: textOrEmpty(given.message, "message"),
    observedGeneration: optional(integer, given.observedGeneration, "observedGeneration") || undefined,
    reason: textOrEmpty(given.reason, "reason"),
    status: textOrEmpty(given.status, "status"),
    type: textOrEmpty(given.type, "type"),
  };
}

function feedbackValue(given: JsonObject): object {
  const value = mappingOrEmpty(given.fieldValue, "fieldValue");
  return {
    fieldValue: {
      boolean: optional(flag, value.boolean, "fieldValue.boolean"),
      integer: optional(integer, value.integer, "fieldValue.integer"),
      jsonRaw: optional(wellFormed, value.jsonRaw, "fieldValue.jsonRaw"),
      string: optional(wellFormed, value.string, "fieldValue.string"),
      type: textOrEmpty(value.type, "fieldValue.type"),
    },
    name: textOrEmpty(given.name, "name"),
  };
}

function manifestStatus(given: JsonObject): object {
  const meta = mappingOrEmpty(given.resourceMeta, "resourceMeta");
  const { values } = mappingOrEmpty(given.statusFeedback, "statusFeedback");
  return {
    conditions: list(given.conditions, "conditions", condition),
    resourceMeta: {
      group: textOrEmpty(meta.group, "resourceMeta.group"),
      kind: textOrEmpty(meta.kind, "resourceMeta.kind"),
      name: textOrEmpty(meta.name, "resourceMeta.name"),
      namespace: textOrEmpty(meta.namespace, "resourceMeta.namespace"),
      ordinal: optional(integer, meta.ordinal, "resourceMeta.ordinal") ?? 0,
      resource: textOrEmpty(meta.resource, "resourceMeta.resource"),
      version: textOrEmpty(meta.version, "resourceMeta.version"),
    },
    statusFeedback: { values: unlessEmpty(list(values, "statusFeedback.values", feedbackValue)) },
  };
}

function normalise(conditions: unknown, manifests: unknown): WorkStatus {
  return {
    conditions: unlessEmpty(list(conditions, "conditions", condition)),
    resourceStatus: { manifests: unlessEmpty(list(manifests, "resourceStatus", manifestStatus)) },
  } as WorkStatus;
}

export function hashStatus({ conditions, resourceStatus }: WorkStatus = {}): string {
  return hashJson(JSON.stringify(normalise(conditions, resourceStatus?.manifests)));
}

/** On the wire, `resourceStatus` is the list itself. */
export function encodeStatus(status: WorkStatus = {}): unknown {
  const { conditions = null, resourceStatus } = normalise(status.conditions, status.resourceStatus?.manifests);
  return { conditions, resourceStatus: resourceStatus?.manifests };
}

export function decodeStatus(data: unknown): WorkStatus {
  const { conditions, resourceStatus } = mapping(data, "The data", false);
  return normalise(conditions, resourceStatus);
}
