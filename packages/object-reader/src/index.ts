export type { ObjectAddress } from "./address.ts";
export { ObjectReader, type Fallback, type ObjectReaderOptions } from "./reader.ts";
export type { AvailableCondition, Reading } from "./reading.ts";
