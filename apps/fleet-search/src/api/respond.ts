import { STATUS_CODES, type ServerResponse } from "node:http";
import { setImmediate } from "node:timers/promises";

/** Text is handed to the socket in pieces of about this many characters. */
export const PIECE_LENGTH = 512 * 1024;

/** Ends a request with this HTTP status code, and a Kubernetes Status as the body. Its cause, if any, is logged. */
export class HttpError extends Error {
  readonly code: number;

  constructor(code: number, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function begin(
  response: ServerResponse,
  code: number,
  type: string,
  headers?: Record<string, string | string[]>,
): void {
  response.writeHead(code, {
    "content-type": type,
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    ...headers,
  });
}

export function sendJson(response: ServerResponse, code: number, body: unknown): void {
  begin(response, code, "application/json");
  response.end(`${JSON.stringify(body)}\n`);
}

export function sendStatus(response: ServerResponse, { code, message }: HttpError): void {
  const reason = code === 500 ? "InternalError" : STATUS_CODES[code]?.replaceAll(" ", "");
  sendJson(response, code, {
    kind: "Status",
    apiVersion: "v1",
    metadata: {},
    status: "Failure",
    message,
    reason,
    code,
  });
}

function drainedOrClosed(response: ServerResponse, patienceMs: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => response.destroy(), patienceMs);
    const done = (): void => {
      clearTimeout(timer);
      response.off("drain", done).off("close", done);
      resolve();
    };
    response.on("drain", done).on("close", done);
  });
}

/** Writes, and waits for the client to take it. One that takes nothing for `patienceMs` is dropped. */
export async function write(response: ServerResponse, text: string, patienceMs: number): Promise<void> {
  if (!response.destroyed) {
    const hasRoom = response.write(text);
    if (!hasRoom) await drainedOrClosed(response, patienceMs);
  }
  // A quick client drains within the same turn, and a long answer would then hold up everyone else.
  await setImmediate();
}
