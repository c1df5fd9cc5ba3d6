// What kubeloom's other packages share with this one. It may change in any release.
export { stopOnAbort, withAnySignal } from "./abort.ts";
export { isObject, type JsonObject } from "./json.ts";
export { onceEach } from "./transport/warnings.ts";
export { isPartial, PARTIAL } from "./wire.ts";
export { observeWrites, tellObserver, type WriteObserver } from "./writes.ts";
export { parseYaml, type YamlDocument } from "./yaml.ts";
