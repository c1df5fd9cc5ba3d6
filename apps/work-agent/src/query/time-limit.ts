import { createContext, Script } from "node:vm";

const LIMIT_MS = 1000;
const context = createContext({ run: undefined }) as { run: (() => unknown) | undefined };
const script = new Script("run()");

export class TimeLimitError extends Error {}

/** Runs an expression from a work. It is cut off after a second, even inside a regular expression. */
export function withTimeLimit<T>(run: () => T): T {
  context.run = run;
  try {
    return script.runInContext(context, { timeout: LIMIT_MS, displayErrors: false }) as T;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    throw new TimeLimitError(`the expression took longer than ${LIMIT_MS} ms`);
  } finally {
    context.run = undefined;
  }
}
