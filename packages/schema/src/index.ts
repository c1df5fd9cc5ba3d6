export type { Crd, CrdNames, CrdVersion, V1beta1Crd } from "./crd.ts";
export { defineCrd, type CrdDefinition, type DefinedCrd } from "./define-crd.ts";
export { boolean, conditions, integer, list, map, object, oneOf, string } from "./open-api.ts";
export type { ObjectOptions, Schema } from "./open-api.ts";
