// What kubeloom's apps share with this package. It may change in any release.
export { readingOf, serverMessage } from "./reading.ts";
