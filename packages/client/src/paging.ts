import { KubeError } from "./errors.ts";

/** The continue token that a page gives, or undefined after the last. `used` is the one that it was asked for with. */
export function nextPageToken(given: string | undefined, used: string | undefined): string | undefined {
  if (given && given === used) throw new KubeError("BAD_RESPONSE", "The server sent the same page of a list again.");
  return given || undefined;
}
