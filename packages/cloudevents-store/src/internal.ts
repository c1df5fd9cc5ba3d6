// What kubeloom's apps share with this package. It may change in any release.
export { resourceId } from "./protocol/ids.ts";
export { checkResource } from "./source/transitions.ts";
