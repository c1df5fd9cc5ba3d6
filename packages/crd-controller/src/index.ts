export type { Crd, CrdNames, CrdVersion, V1beta1Crd } from "@kubeloom/schema";
export { convertV1beta1ToV1 } from "./convert.ts";
export { CrdController, type CrdControllerOptions } from "./crd-controller.ts";
export type { ServedResource } from "./served-resource.ts";
export type { ServedEvent, ServedResources, ServedSubscribeOptions } from "./served-resources.ts";
export type { CrdApiVersion } from "./source.ts";
export { compareVersions, selectVersions } from "./versions.ts";
export type { ServedWork, WhileServedOptions } from "./while-served.ts";
