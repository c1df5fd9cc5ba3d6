import { createHash } from "node:crypto";
import { edit, type Unstructured } from "@kubeloom/client";
import { messageOf, type JsonObject } from "@kubeloom/client/internal";
import type { IgnoreField } from "@kubeloom/manifest-work";
import { deleteField, fieldOf, goPrint } from "../json.ts";
import { jqDelete } from "../query/jq.ts";
import { IndexOutOfBounds, jsonPath } from "../query/jsonpath.ts";
import { withTimeLimit } from "../query/time-limit.ts";
import { InvalidManifest } from "./targets.ts";

export const SPEC_HASH = "open-cluster-management.io/config-spec-hash";

export class IgnoreFieldError extends InvalidManifest {}

function removeByPath(object: JsonObject, path: string): void {
  // Splits at the last dot that is not escaped.
  const [, parent, key] = /^(.*)(?<!\\)\.((?:\\.|[^.[\]\\])+)$/s.exec(path) ?? [];
  if (parent === undefined || !key || key === "*") throw new Error("the path must end in the name of a field");
  const find = jsonPath(parent);
  let parents: readonly unknown[] = [];
  try {
    parents = find(object);
  } catch (error) {
    // An item that is not there has no field to ignore.
    if (!(error instanceof IndexOutOfBounds)) throw error;
  }
  for (const each of parents) deleteField(each, key.replaceAll("\\", ""));
}

function removeByPointer(object: JsonObject, pointer: string): void {
  if (!pointer.startsWith("/")) throw new Error("a pointer must start with a slash");
  const keys = pointer.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const last = keys.pop()!;
  const child = (value: unknown, key: string): unknown =>
    Array.isArray(value) ? value[Number(key)] : fieldOf(value, key);
  const parent = keys.slice(1).reduce(child, object);
  if (!Array.isArray(parent)) return deleteField(parent, last);
  if (!/^-?\d+$/.test(last) || parent.at(Number(last)) === undefined) throw new Error(`the list has no item "${last}"`);
  parent.splice(Number(last), 1);
}

const SELECTORS = [
  ["jsonPaths", "JSONPath", removeByPath],
  ["jsonPointers", "JSON Pointer", removeByPointer],
  [
    "jqPathExpressions",
    "JQ expression",
    (object: JsonObject, text: string) => withTimeLimit(() => jqDelete(object, text)),
  ],
] as const;

/** A copy of the manifest without the fields that are sent only at creation. */
export function withoutIgnored(manifest: Unstructured, rules: readonly IgnoreField[]): Unstructured {
  const copy = edit(manifest);
  for (const rule of rules) {
    if (rule.condition === "OnSpokeChange") continue;
    for (const [field, label, remove] of SELECTORS) {
      for (const selector of rule[field] ?? []) {
        try {
          remove(copy, selector);
        } catch (error) {
          throw new IgnoreFieldError(`${label} error in '${selector}': ${messageOf(error)}`);
        }
      }
    }
  }
  const identity = ({ apiVersion, kind, metadata }: Unstructured): string =>
    [apiVersion, kind, metadata?.namespace, metadata?.name].join("/");
  if (identity(copy) !== identity(manifest))
    throw new IgnoreFieldError("apiVersion, kind, name and namespace cannot be ignored");
  return copy;
}

/**
 * The digest that upstream's agent stamps. It has to be the same, or taking over an object would apply it again, and so
 * reset the very fields that are to be left alone.
 */
export function specHash(manifest: Unstructured): string {
  return createHash("md5")
    .update(`&{${goPrint(manifest)}}`)
    .digest("hex");
}
