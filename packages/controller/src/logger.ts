type Log = (fields: Readonly<Record<string, unknown>>, message: string) => void;

/** A pino logger fits as it is. Errors are passed in the field `err`. */
export interface Logger {
  readonly debug: Log;
  readonly info: Log;
  readonly error: Log;
}

/** The default: errors go to stderr, and nothing else is said. */
export const errorsToStderr: Logger = {
  debug() {},
  info() {},
  error({ err, ...fields }, message) {
    console.error("kubeloom: %s %j", message, fields, ...(err === undefined ? [] : [err]));
  },
};
