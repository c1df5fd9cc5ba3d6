/** The server's account of a failure. */
export interface Status {
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
  readonly details?: {
    readonly name?: string;
    readonly kind?: string;
    readonly uid?: string;
    readonly retryAfterSeconds?: number;
    readonly causes?: readonly { readonly reason?: string; readonly message?: string; readonly field?: string }[];
  };
}

const STATUS_CODES = {
  400: "BAD_REQUEST",
  401: "UNAUTHORIZED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  409: "CONFLICT",
  410: "GONE",
  422: "INVALID",
  429: "TOO_MANY_REQUESTS",
} as const;

export type ErrorCode =
  | (typeof STATUS_CODES)[keyof typeof STATUS_CODES]
  | "ALREADY_EXISTS"
  /** Any other HTTP status. */
  | "API_ERROR"
  | "BAD_CONFIG"
  | "BAD_RESPONSE"
  | "CLOSED"
  | "CONNECTION_FAILED"
  | "CREDENTIALS_FAILED"
  | "INEXACT_INTEGER"
  | "LIMIT_EXCEEDED"
  /** A wait on a synced cache was given up before its condition held. */
  | "NOT_MET"
  /** The cluster or namespace is not in the set, or has left it. Its objects may well exist. */
  | "NOT_MEMBER"
  | "NOT_SYNCED"
  /** What was asked for is not being watched, so a cache cannot say. */
  | "NOT_WATCHED"
  | "TIMEOUT"
  | "UNKNOWN_KIND";

/** Branch on `code`, never on the message. */
export class KubeError extends Error {
  override readonly name: string = "KubeError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** The server refused a request. */
export class ApiError extends KubeError {
  override readonly name = "ApiError";
  readonly statusCode: number;
  readonly status: Status;
  /** How long the server asked us to wait. */
  readonly retryAfterMs: number | undefined;

  /** `action` completes "Cannot …", as in `list pods in namespace "a"`. */
  constructor(action: string, status: Status, retryAfterSeconds = status.details?.retryAfterSeconds) {
    const statusCode = status.code ?? 500;
    const code = (STATUS_CODES as Record<number, ErrorCode | undefined>)[statusCode] ?? "API_ERROR";
    const text = status.message ?? status.reason ?? "no reason given";
    super(
      status.reason === "AlreadyExists" ? "ALREADY_EXISTS" : code,
      `Cannot ${action}: ${text} (HTTP ${statusCode})`,
    );
    this.statusCode = statusCode;
    this.status = status;
    this.retryAfterMs = retryAfterSeconds === undefined ? undefined : Math.min(retryAfterSeconds, 300) * 1000;
  }
}

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A failure to reach any of a host's addresses comes as an AggregateError with no message.
  return error.message || (error instanceof AggregateError ? messageOf(error.errors[0]) : error.name);
}

/** Every `onError` has this form. `description` names what failed, such as "v1 Pod in cluster east". */
export type ErrorHandler = (error: Error, description: string) => void;

function toStderr(error: Error, description: string): void {
  // Any other error wraps a throw from the user's code, whose stack is what they need.
  const isOurs = error instanceof KubeError || error.cause === undefined;
  console.error("kubeloom: %s: %s", description, messageOf(error), ...(isOurs ? [] : [error.cause]));
}

/** Tells the handler of an error, or stderr if there is none. A handler that throws or rejects harms nobody. */
export function reportError(onError: ErrorHandler | undefined, error: Error, description: string): void {
  const handlerFailed = (cause: unknown): void => toStderr(new Error("onError threw.", { cause }), description);
  callSafely((failure) => (onError ?? toStderr)(failure, description), error, handlerFailed);
}

/** Calls a user's listener. If it throws, or returns a promise that rejects, `onFailure` hears and nobody else does. */
export function callSafely<T>(listener: (value: T) => unknown, value: T, onFailure: (cause: unknown) => void): void {
  try {
    const result = listener(value);
    if (result instanceof Promise) result.catch(onFailure);
  } catch (cause) {
    onFailure(cause);
  }
}
