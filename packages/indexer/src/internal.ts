// What kubeloom's other packages share with this one. It may change in any release.
export { formatFieldSelector, parseFieldSelector } from "./field-selector.ts";
export { formatLabelSelector, parseLabelSelector } from "./label-selector.ts";
export { checkNamespace, checkOptions, checkQuery } from "./query.ts";
export { checkKey, checkNamespacedKey } from "./keys.ts";
