import { ApiError, parseJson, type Status } from "../errors.ts";
import { readText, type ByteStream } from "./byte-stream.ts";
import { http } from "./node-http.ts";

const MAX_BODY_BYTES = 8 << 20;

/** The server quotes the values that it rejects, and for a bad patch the whole object. */
function withoutValues({ code, reason, details }: Status): Status {
  const causes = details?.causes?.map((cause) => ({ reason: cause.reason, field: cause.field }));
  const fields = causes?.map((cause) => `${cause.field} (${cause.reason})`).join(", ");
  const message = `${reason ?? "refused"}${fields ? `: ${fields}` : ""}; the server's text is left out, as it may quote secret data`;
  return { code, reason, message, details: details && { ...details, causes } };
}

/** Turns an answer that is not a success into an error. Only a Status is quoted: a gateway's page may echo headers. */
export async function refusalOf(response: ByteStream, action: string, sentSecrets: boolean): Promise<ApiError> {
  const code = response.statusCode;
  const body = await readText(response, MAX_BODY_BYTES)
    .then((text) => parseJson<(Status & { kind?: string }) | null>(text, "The answer"))
    .catch(() => undefined);
  const fallback =
    code < 400 ? "the server answered with a redirect, which is never followed" : http.STATUS_CODES[code];
  const status = body?.kind === "Status" ? { ...body, code } : { code, message: fallback };
  const mayQuote = sentSecrets && body?.kind === "Status" && (code === 400 || code === 422 || code >= 500);
  const header = response.headers["retry-after"] ?? "";
  const seconds = /^\d+$/.test(header) ? Number(header) : Math.max(0, Date.parse(header) - Date.now()) / 1000;
  return new ApiError(action, mayQuote ? withoutValues(status) : status, Number.isNaN(seconds) ? undefined : seconds);
}
