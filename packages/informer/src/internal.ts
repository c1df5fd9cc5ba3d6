// What kubeloom's other packages share with this one. It may change in any release.
export { share } from "./json/share.ts";
export { isOlder } from "./resource-version.ts";
