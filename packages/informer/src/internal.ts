// What kubeloom's other packages share with this one. It may change in any release.
export { ClusterSet } from "./clusters/cluster-set.ts";
export type { Home } from "./clusters/home.ts";
export { withPlainKeys } from "./clusters/view.ts";
export { describeForm, guarded, KindIndexes, matching, type Index } from "./indexes.ts";
export { share } from "./json/share.ts";
export { checkSelection } from "./list-watch/options.ts";
export { Listeners } from "./merge/listeners.ts";
export { EVERY } from "./merge/members.ts";
export { failedPart, failureOf, progressOf, type Membership, type Part, type Progress } from "./merge/part.ts";
export { getFromServer, listFromServer } from "./pool/live-reads.ts";
export { NamespaceCache } from "./pool/namespace-cache.ts";
export { NamespaceSet } from "./pool/namespace-set.ts";
export { checkOwnSettings, KIND_SETTINGS, kindSettingsIn, type OwnSettings } from "./pool/settings.ts";
export type { SharedInformer } from "./pool/shared-informer.ts";
export { isOlder } from "./resource-version.ts";
