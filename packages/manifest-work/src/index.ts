export { WORK_FINALIZER, WORKS } from "./kind.ts";
export { WORK_SPEC_SCHEMA } from "./schema.ts";
export type * from "./types.ts";
export { checkWorkSpec, readWorkSpec, whyUnsupported } from "./validate.ts";
