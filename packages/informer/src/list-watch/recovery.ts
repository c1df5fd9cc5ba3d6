import { ApiError, hasCode } from "@kubeloom/client";

export function isOverload(error: unknown): boolean {
  return error instanceof ApiError && (error.statusCode === 429 || error.statusCode === 503);
}

export function isMethodNotAllowed(error: unknown): boolean {
  return error instanceof ApiError && error.statusCode === 405;
}

/**
 * The server is filling its cache of a kind, as for a new CRD. It refuses watches meanwhile, but serves paged lists. Only
 * the text tells this 429 from any other; were that to change, the start would merely wait for `Retry-After`.
 */
export function isCacheStarting(error: unknown): boolean {
  return error instanceof ApiError && error.status.message?.includes("storage is (re)initializing") === true;
}

/**
 * Whether a watch that failed this way can go on from where it was. These failures say nothing about our position.
 * Any other may come again at the same place, for ever, and only a new snapshot gets past it.
 */
export function canResume(error: unknown): boolean {
  return (
    isOverload(error) ||
    (error instanceof ApiError && error.statusCode === 502) ||
    hasCode(error, "CONNECTION_FAILED", "TIMEOUT", "CREDENTIALS_FAILED", "UNAUTHORIZED", "FORBIDDEN")
  );
}

/** At its time limit, the server answers 504 if it has not begun, and otherwise breaks off. */
export function mayBeTimeLimit(error: unknown): boolean {
  return error instanceof ApiError ? error.statusCode === 504 : hasCode(error, "CONNECTION_FAILED", "BAD_RESPONSE");
}
