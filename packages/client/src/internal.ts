// What kubeloom's other packages share with this one. It may change in any release.
export { timerMs } from "@kubeloom/workqueue/internal";
export { abortable, onAbort, sleep, stopOnAbort, withAnySignal } from "./abort.ts";
export { backoffMs, keepTrying } from "./backoff.ts";
export { parseDuration } from "./duration.ts";
export { callSafely, messageOf, reportError } from "./errors.ts";
export { isObject, parseJson, type JsonObject } from "./json.ts";
export { checkResourceName, describeKind, groupOf } from "./kind.ts";
export { LineBuffer, MAX_OBJECT_BYTES, objectTooLarge } from "./lines.ts";
export { nextPageToken } from "./paging.ts";
export { collectionPath, describeAction } from "./paths.ts";
export { onceEach } from "./transport/warnings.ts";
export { holdsField, holdsLabel, holdsSomeOf, isPartial, isSelected, PARTIAL, requireField } from "./wire.ts";
export { observeWrites, tellObserver, type WriteObserver } from "./writes.ts";
export { parseYaml, type YamlDocument } from "./yaml.ts";
export { CLIENT_OPTIONS } from "./client.ts";
