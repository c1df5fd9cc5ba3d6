export type { ObjectAddress } from "./address.ts";
export { ObjectReader, type Fallback, type ObjectReaderOptions } from "./reader.ts";
export { readingOf, serverMessage, type AvailableCondition, type Reading } from "./reading.ts";
