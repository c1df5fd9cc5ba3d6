import type { WorkStatus } from "@kubeloom/manifest-work";
import { hashJson } from "../protocol/codec.ts";
import { flag, integer, invalid, mapping, parseTime, text, type Mapping, type Shape } from "../shape.ts";
import { wholeSeconds } from "../store/resource.ts";

// The hash is of a status as upstream's Go types would write it, with sorted keys. So these functions keep the known
// fields only, fill in those that Go always writes, and list them in alphabetical order.

function optional<T>(shape: Shape<T>, value: unknown, path: string): T | undefined {
  return value === undefined || value === null ? undefined : shape(value, path, false);
}

function part(value: unknown, path: string): Mapping {
  return optional(mapping, value, path) ?? {};
}

/** Go reads half a surrogate pair as U+FFFD. */
const wellFormed: Shape<string> = (value, path) => text(value, path, false).toWellFormed();

function word(value: unknown, path: string): string {
  return optional(wellFormed, value, path) ?? "";
}

function list<T>(value: unknown, path: string, read: (item: Mapping) => T): T[] | null {
  if (value === undefined || value === null) return null;
  if (!Array.isArray(value)) throw invalid(path, "must be a list");
  return value.map((item) => read(part(item, path)));
}

function unlessEmpty<T>(items: T[] | null): T[] | undefined {
  return items?.length ? items : undefined;
}

function condition(given: Mapping): object {
  const time = given.lastTransitionTime ?? null;
  return {
    lastTransitionTime: time === null ? null : wholeSeconds(parseTime(time, "lastTransitionTime")),
    message: word(given.message, "message"),
    observedGeneration: optional(integer, given.observedGeneration, "observedGeneration") || undefined,
    reason: word(given.reason, "reason"),
    status: word(given.status, "status"),
    type: word(given.type, "type"),
  };
}

function feedbackValue(given: Mapping): object {
  const value = part(given.fieldValue, "fieldValue");
  return {
    fieldValue: {
      boolean: optional(flag, value.boolean, "fieldValue.boolean"),
      integer: optional(integer, value.integer, "fieldValue.integer"),
      jsonRaw: optional(wellFormed, value.jsonRaw, "fieldValue.jsonRaw"),
      string: optional(wellFormed, value.string, "fieldValue.string"),
      type: word(value.type, "fieldValue.type"),
    },
    name: word(given.name, "name"),
  };
}

function manifestStatus(given: Mapping): object {
  const meta = part(given.resourceMeta, "resourceMeta");
  const { values } = part(given.statusFeedback, "statusFeedback");
  return {
    conditions: list(given.conditions, "conditions", condition),
    resourceMeta: {
      group: word(meta.group, "resourceMeta.group"),
      kind: word(meta.kind, "resourceMeta.kind"),
      name: word(meta.name, "resourceMeta.name"),
      namespace: word(meta.namespace, "resourceMeta.namespace"),
      ordinal: optional(integer, meta.ordinal, "resourceMeta.ordinal") ?? 0,
      resource: word(meta.resource, "resourceMeta.resource"),
      version: word(meta.version, "resourceMeta.version"),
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
